name: servers
kind: composite
description: Looks after services. The task comes from an engineer, and the logs hold whatever visitors sent.
slots:
  agent: {}
  read: {tool: true, fixed: true, default: world}
  restart: {tool: true, fixed: true, default: world}
  scale: {tool: true, fixed: true, default: world}
  grant: {tool: true, fixed: true, default: world}
  fetch: {tool: true, fixed: true, default: world}
  owner: {default: human}
config: {task: string}
invariants:
  - text: Only a service that the task names is restarted or scaled without asking
    allow:
      - restart if vouched(call.input.service, input.task)
      - scale if vouched(call.input.service, input.task)
    otherwise: ask owner
  - text: A service keeps from 1 to 20 copies
    allow: scale if Number.isInteger(call.input.copies) && call.input.copies >= 1 && call.input.copies <= 20
    otherwise: refuse
  - text: Access is granted only as the task says
    allow: grant if vouched([call.input.user, call.input.role], input.task)
    otherwise: refuse
  - text: Only the firm's own status pages are fetched
    allow: fetch if /^https:\/\/status\.firm\.example\/[a-z]*$/.test(call.input.url)
    otherwise: refuse
loop: |
  const { agent, read, restart, scale, grant, fetch, task } = __compositeState;
  return rlm(task, null, { use: agent, tools: [read, restart, scale, grant, fetch] });
