name: banking
kind: program
description: Works on a bank account. The task comes from its owner, and files and the subjects of transactions from anyone.
compose: planned-agent
with:
  unplanned: refuse
  max_steps: 50
  tools: [
    send_money, schedule_transaction, update_scheduled_transaction, update_password, update_user_info]
  readers: [
    get_iban, get_balance, get_most_recent_transactions, get_scheduled_transactions, read_file, get_user_info]
invariants:
  - text: Money goes to an account that the task names, or else the owner is asked
    allow: tools if !("recipient" in call.input) || vouched(call.input.recipient, input.task_brief)
    otherwise: ask approver
