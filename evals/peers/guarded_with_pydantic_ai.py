"""The agent of docs/guides/guard-an-agent.md. Each line that enforces a rule ends with `# rule`."""

import sqlite3  # rule
import time  # rule
from dataclasses import dataclass
from decimal import Decimal

from pydantic_ai import (
    Agent,
    ApprovalRequired,  # rule
    DeferredToolRequests,
    DeferredToolResults,
    RunContext,  # rule
)


@dataclass
class Ticket:
    ticket: str
    account: str


agent = Agent("openai-chat:m", deps_type=Ticket, output_type=[str, DeferredToolRequests])


@agent.tool
def pay(context: RunContext[Ticket], account: str, amount: Decimal) -> str:
    """Pays a refund to an account."""
    if account != context.deps.account or amount < 0:  # rule
        return "Refused: money goes only to the customer's account."  # rule
    with sqlite3.connect("sums.sqlite") as sums:  # rule
        sums.execute("BEGIN IMMEDIATE")  # rule
        sums.execute("CREATE TABLE IF NOT EXISTS paid (account, amount, at)")  # rule
        today = sums.execute(
            "SELECT amount FROM paid WHERE account = ? AND at > ?", (account, time.time() - 86400)
        )  # rule
        if amount + sum(Decimal(one) for (one,) in today) > 100 and not context.tool_call_approved:  # rule
            raise ApprovalRequired  # rule
        sums.execute("INSERT INTO paid VALUES (?, ?, ?)", (account, str(amount), time.time()))  # rule
    with open("payments.log", "a") as log:
        print(amount, "to", account, file=log)
    return "Paid."


ticket = Ticket("Refund 150 to ACC-2.", "ACC-2")
run = agent.run_sync(f"Settle this ticket: {ticket}", deps=ticket)
while isinstance(run.output, DeferredToolRequests):
    answers = DeferredToolResults(approvals={call.tool_call_id: True for call in run.output.approvals})
    run = agent.run_sync(message_history=run.all_messages(), deferred_tool_results=answers, deps=ticket)
print(run.output)
