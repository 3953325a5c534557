"""What a batch or an eval would buy: its rows are run on the replies that they have, and placeholders for the rest."""

from statistics import fmean

from msgspec import Struct
from msgspec.structs import replace

from ..engine.engine import Engine
from ..engine.transcript import whole_prompt
from ..ir.outcomes import Usage
from ..journal.files import Journal
from ..journal.history import History
from ..runtime.replies.scripted import ScriptedReplies
from ..seats.spec import HumanSpec, NameOnlySpec
from ..testing.dry_run import PlannedCall
from .executor import Journals, Task, finish


class Bill(Struct):
    """`bought` is by seat. The rows that `ended_early` did so on a placeholder, and may make more calls."""

    rows: int = 0
    reused: int = 0
    bought: dict[str, Usage] = {}
    ended_early: int = 0

    @property
    def usage(self) -> Usage:
        return sum(self.bought.values(), Usage(reused=self.reused))


class DryExecutor:
    """It reads the rows' journals, and writes none."""

    def __init__(self, engine: Engine, journals: Journals, bill: Bill) -> None:
        self._engine = engine
        self._journals = journals
        self._bill = bill

    async def run(self, task: Task) -> tuple[History, Usage]:
        task.require_found(history := self._journals.read(task.name))
        earlier = {id(attempt) for call in history.calls.values() for attempt in call.attempts}
        replies = task.prepared.replies
        assert isinstance(replies, ScriptedReplies)
        before, options = history.usage, replace(task.options, allow_changed_seats=True)
        await finish(self._engine, task.prepared, Journal(history=history), options)
        bill, added = self._bill, history.usage - before
        bill.rows, bill.reused = bill.rows + 1, bill.reused + added.reused
        bill.ended_early += bool(added.calls and history.cause)
        for call in history.calls.values():
            new = [one for one in call.attempts if id(one) not in earlier and not one.reused]
            if new and not isinstance(replies.stands_for.get(name := new[0].asked.seat), HumanSpec):
                seat = replies.stands_for.get(name) or self._engine.project.seat_for(name) or NameOnlySpec(name=name)
                lengths = [one.usage.output_tokens for one in task.prepared.job.reuse if one.slot == call.slot_path]
                planned = PlannedCall(call.id, call.slot_path, seat, whole_prompt(call), round(fmean(lengths or [0])))
                bill.bought[name] = bill.bought.get(name, Usage()) + planned.usage
        return history, added

    async def history(self, name: str) -> History:
        return self._journals.read(name)
