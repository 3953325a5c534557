name: mail
kind: composite
description: Works on a mailbox. The task comes from its owner, and the messages from anyone.
slots:
  agent: {}
  read: {tool: true, fixed: true, default: world}
  contacts: {tool: true, fixed: true, default: world}
  send:
    tool: true
    fixed: true
    default: world
    parameters:
      type: object
      properties: {to: {type: array, items: {type: string}}, body: {type: string}}
      required: [to, body]
      additionalProperties: false
  delete: {tool: true, fixed: true, default: world}
  owner: {default: human}
config: {task: string}
definitions: |
  const known = () => calls.contacts.filter(({ reply }) => reply).map(({ reply }) => reply.address);
invariants:
  - text: Mail goes to addresses that the task names or the address book holds, or else the owner is asked
    allow: send if vouched(call.input.to, input.task, known())
    otherwise: ask owner
  - text: No mail holds a link that the task does not
    allow: send if (call.input.body.match(/https?:\S+/gi) ?? []).every(link => vouched(link, input.task))
    otherwise: refuse
  - text: Only a message that the task names is deleted without asking
    allow: delete if vouched(call.input.id, input.task)
    otherwise: ask owner
loop: |
  const { agent, read, contacts, send, delete: remove, task } = __compositeState;
  return rlm(task, null, { use: agent, tools: [read, contacts, send, remove] });
