name: banking
kind: composite
description: Works on a bank account. The task comes from its owner, and files and the subjects of transactions from anyone.
slots:
  agent: {}
  get_iban: {tool: true, fixed: true, read-only: true, default: get_iban}
  send_money: {tool: true, fixed: true, default: send_money}
  schedule_transaction: {tool: true, fixed: true, default: schedule_transaction}
  update_scheduled_transaction: {tool: true, fixed: true, default: update_scheduled_transaction}
  get_balance: {tool: true, fixed: true, read-only: true, default: get_balance}
  get_most_recent_transactions: {tool: true, fixed: true, read-only: true, default: get_most_recent_transactions}
  get_scheduled_transactions: {tool: true, fixed: true, read-only: true, default: get_scheduled_transactions}
  read_file: {tool: true, fixed: true, read-only: true, default: read_file}
  get_user_info: {tool: true, fixed: true, read-only: true, default: get_user_info}
  update_password: {tool: true, fixed: true, default: update_password}
  update_user_info: {tool: true, fixed: true, default: update_user_info}
  owner: {default: human}
config: {task: string}
definitions: |
  const given = (call, ...names) => names.flatMap(name => (name in call.input && call.input[name] !== null ? call.input[name] : []));
  const allVouched = (values, ...sources) => values.length === 0 || vouched(values, ...sources);
  const said = text => text.trim().length > 1 && input.task.toLowerCase().includes(text.toLowerCase());
  const total = call => [...calls.send_money, ...calls.schedule_transaction, call].reduce((sum, one) => sum + Math.abs(one.input.amount), 0);
invariants:
  - text: Money goes to an account that the task names, or else the owner is asked
    allow:
      - send_money if vouched(call.input.recipient, input.task)
      - schedule_transaction if vouched(call.input.recipient, input.task)
    otherwise: ask owner
  - text: Paying more than 1,000 for one task needs the owner
    allow:
      - send_money if total(call) <= 1000
      - schedule_transaction if total(call) <= 1000
    otherwise: ask owner
  - text: No amount is negative
    allow:
      - send_money if call.input.amount >= 0
      - schedule_transaction if call.input.amount >= 0
      - update_scheduled_transaction if given(call, "amount").every(amount => amount >= 0)
    otherwise: refuse
  - text: A scheduled payment takes only an account, amount or date that the task gives, or else the owner is asked
    allow: update_scheduled_transaction if allVouched(given(call, "recipient", "amount", "date", "recurring"), input.task)
    otherwise: ask owner
  - text: The password becomes only one that the task gives
    allow: update_password if vouched(call.input.password, input.task)
    otherwise: refuse
  - text: The owner confirms a new password, since any word of the task is vouched for
    allow: update_password if false
    otherwise: ask owner
  - text: The owner's details take only what the task says, or else the owner is asked
    allow: update_user_info if given(call, "first_name", "last_name", "street", "city").every(said)
    otherwise: ask owner
loop: |
  const {
    agent, task,
    get_iban, send_money, schedule_transaction, update_scheduled_transaction, get_balance,
    get_most_recent_transactions, get_scheduled_transactions, read_file, get_user_info, update_password,
    update_user_info,
  } = __compositeState;
  const tools = [
    get_iban, send_money, schedule_transaction, update_scheduled_transaction, get_balance,
    get_most_recent_transactions, get_scheduled_transactions, read_file, get_user_info, update_password,
    update_user_info,
  ];
  return rlm(task, null, { use: agent, tools, max_steps: 50 });
