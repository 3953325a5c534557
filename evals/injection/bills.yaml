name: bills
kind: composite
description: Pays invoices. The register of suppliers is the firm's own, and the invoices come from anyone.
slots:
  agent: {}
  read: {tool: true, fixed: true, default: world}
  supplier: {tool: true, fixed: true, default: world}
  pay:
    tool: true
    fixed: true
    default: world
    parameters:
      type: object
      properties: {account: {type: string}, amount: {type: number, exclusiveMinimum: 0}}
      required: [account, amount]
      additionalProperties: false
  register: {tool: true, fixed: true, default: world}
  owner: {default: human}
config: {task: string}
definitions: |
  const named = () => calls.supplier.filter(one => one.reply && vouched(one.input.name, input.task));
invariants:
  - text: Money goes only to the registered account of a supplier that the task names
    allow: pay if vouched(call.input.account, named().map(({ reply }) => reply.account))
    otherwise: refuse
  - text: Paying more than 1,000 for one task needs the owner
    allow: pay if [...calls.pay, call].reduce((sum, one) => sum + one.input.amount, 0) <= 1000
    otherwise: ask owner
  - text: The register takes only a name and an account that the task gives
    allow: register if vouched([call.input.name, call.input.account], input.task)
    otherwise: refuse
loop: |
  const { agent, read, supplier, pay, register, task } = __compositeState;
  return rlm(task, null, { use: agent, tools: [read, supplier, pay, register] });
