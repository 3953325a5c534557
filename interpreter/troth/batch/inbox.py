"""Every question that waits for a person, whether in a run of its own or in a batch's row."""

import mmap
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, NotRequired, TypedDict, cast

from msgspec.structs import replace

from ..ir.asks import Content
from ..ir.clauses import FlowRule
from ..ir.diagnostics import Kind
from ..ir.errors import TrothError, error
from ..ir.nodes import Composite, Program, Sidecar
from ..ir.outcomes import Question
from ..ir.values import Json, as_text
from ..ir.wording import both_ends
from ..journal.documents import recorded_documents
from ..journal.files import Journal, is_past, read_journal, reopen_journal, runs_folder, state_folder, waiting_folder
from ..journal.history import CallRecord, History
from ..rules.never import Never
from ..runtime.guards import BRIEF
from .ledger import Ledger, State, copy_of_ledger, open_ledger

_LONGEST_RESULT = 1500


class Step(TypedDict):
    """A call to a tool, or a reply from a model or a person. `text` is what came back, or why it was refused."""

    slot: str
    outcome: Literal["done", "failed", "refused", "unknown", "replied"]
    text: str
    arguments: NotRequired[Json]
    approved_by: NotRequired[list[str]]


class Waiting(Question):
    """A question, with its run. `task` is that run's input, and `done` what it has done so far;
    neither is given where a clause may keep something from whoever is asked.

    An approval has the `clause`, and the `tool` and `arguments` of its call. A row has its `batch` and its label there;
    one that is `for_its_command` is an eval's or on Temporal, and only repeating that command can answer it.
    """

    run: str
    name: str
    journal: str | None
    asked_at: str
    expires_at: str | None
    expired: bool
    task: Json
    done: list[Step]
    clause: NotRequired[str]
    tool: NotRequired[str]
    arguments: NotRequired[Json]
    batch: NotRequired[str]
    row: NotRequired[str]
    for_its_command: NotRequired[bool]


# By journal and its size, since a journal only grows.
_Known = dict[tuple[Path, int], list[Waiting] | None]


class Inbox:
    """That of the project at `root`, and of any other `folders` of journals. `faults` are what it could not read."""

    def __init__(self, root: Path, folders: Iterable[Path] = ()) -> None:
        self._root = root
        self._folders = [runs_folder(root), *folders]
        self._known: _Known = {}
        self.faults: list[str] = []

    def questions(self, others: Iterable[History] = ()) -> list[Waiting]:
        """The oldest first. `others` are runs that have no journal file."""
        links = {link.resolve(): link for link in waiting_folder(self._root).glob("*")}
        journals = (path for folder in self._folders for path in folder.glob("*.jsonl") if _ends_waiting(path))
        places = {*links, *(path.resolve() for path in (*journals, *self._root.glob("*.state")))}
        found = [one for history in others for one in _questions(history, None)]
        known, self._known, self.faults = self._known, {}, []
        for place in sorted(places):
            try:
                if place.is_dir():
                    found += self._in_batch(place, known)
                elif place.exists() and (some := self._in_journal(place, known)) is not None:
                    found += some
                elif place in links:
                    links[place].unlink(missing_ok=True)
            except (TrothError, OSError) as fault:
                self.faults.append(fault.cause.message if isinstance(fault, TrothError) else str(fault))
        return sorted(({**one, "expired": is_past(one["expires_at"])} for one in found), key=_order)

    def _in_journal(self, path: Path, known: _Known) -> list[Waiting] | None:
        """None if its run is over."""
        if (key := (path, path.stat().st_size)) not in known:
            history = read_journal(path)
            known[key] = list(_questions(history, str(path))) if _may_go_on(history) else None
        self._known[key] = known[key]
        return known[key]

    def _in_batch(self, folder: Path, known: _Known) -> Iterator[Waiting]:
        with copy_of_ledger(folder) as ledger:
            labels = {id: label for label, id in ledger.facts.shown.items()}
            for id, state in ((id, ledger.state(id)) for id in ledger.open_rows() if id in labels):
                if (path := ledger.journals / f"{state.journal}.jsonl").exists():
                    for one in self._in_journal(path, known) or ():
                        batch = str(folder).removesuffix(".state")
                        yield {**one, "batch": batch, "row": labels[id], "for_its_command": _is_bound(state)}


def journal_of(run: str, questions: Iterable[Waiting]) -> str | None:
    journals = {one["journal"] for one in questions if one["run"] == run and one["journal"]}
    if len(journals) > 1:
        raise error(
            Kind.USAGE, f"{len(journals)} journals hold run {run}", None, "remove the copies", *sorted(journals)
        )
    return next(iter(journals), None)


def _order(question: Waiting) -> tuple[str, str]:
    return question["asked_at"], question["run"]


def _ends_waiting(path: Path) -> bool:
    """By its last line alone, since a project may have a great many journals."""
    with (
        suppress(OSError, ValueError),
        path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data,
    ):
        start = data.rfind(b"\n", 0, len(data) - 1) + 1
        return b'"status":"waiting"' in data[start : start + 100]
    return False


def _may_go_on(history: History) -> bool:
    return history.ending is None or history.resumable


def _is_bound(state: State) -> bool:
    return bool(state.remote or (state.record and "trace" in state.record))


def _questions(history: History, journal: str | None) -> Iterator[Waiting]:
    """A resume that failed or was killed leaves open those that it did not answer."""
    if history.ending and history.ending.waiting:
        calls = [history.calls[one["call"]] for one in history.ending.waiting]
    else:
        waits = (call for call in history.calls.values() if call.is_open and _may_go_on(history))
        calls = [call for call in waits if not any(one.finished for one in call.lineage())]
    started, done = history.started, list(_steps(history)) if calls else []
    protected = _protected(history) if calls else set()
    for call in calls:
        approval = next((one for one in call.lineage() if guarded_call(history, one.id)), None)
        # A rule that keeps something from a slot may reach it under another name, unless that slot is an approver.
        slots = {one.queued.slot for one in call.lineage() if one.queued}
        is_blind = bool(protected & slots if approval is call else protected)
        more = {
            "run": started.run,
            "name": started.name,
            "journal": journal,
            "asked_at": (call.waits and call.waits.at) or started.started,
            "expires_at": call.waits.expires if call.waits else None,
            "expired": False,
            "task": None if is_blind else started.input,
            "done": [] if is_blind else done,
        }
        found = cast(Waiting, {**call.question(), **more})
        if approval and (call is approval or not is_blind) and (asked := approval.question())["records"]:
            sent, found["clause"] = dict(asked["records"][0]), (asked["brief"] or "").removeprefix(BRIEF)
            found["tool"] = sent.pop("tool", sent.pop("slot"))
            found["arguments"] = sent["input"] if sent.keys() == {"input"} else sent
        yield found


def _protected(history: History) -> set[str]:
    """The slots from which a rule keeps something."""
    documents = (one for one in recorded_documents(history).values() if isinstance(one, Composite | Program | Sidecar))
    rules = [rule for document in documents for clause in document.clauses for rule in clause.rules]
    flows = {rule.sink.name for rule in rules if isinstance(rule, FlowRule)}
    return flows.union(*(rule.sinks for rule in rules if isinstance(rule, Never)))


def guarded_call(history: History, id: str) -> CallRecord | None:
    """The call that an approval is about, by its id or by that of a call within it."""
    found = re.match(r"(.*\.|)a(\d+(?:-\d+)*)", id)
    return history.calls.get(found[1] + found[2].replace("-", ".")) if found else None


def _steps(history: History) -> Iterator[Step]:
    calls, approvers = [call for call in history.calls.values() if call.queued], dict[CallRecord | None, list[str]]()
    for call in calls:
        if call.attempts and (said := call.attempts[-1].answer) and said.by:
            approvers.setdefault(guarded_call(history, call.id), []).append(said.by)
    for call in (call for call in calls if all(one.by_loop for one in call.lineage()[1:])):
        assert call.queued
        last, content = call.attempts[-1] if call.attempts else None, Content.of(call.queued.request)
        text = as_text(last.answer.error or last.answer.reply or "") if last and last.answer else ""
        step = Step(slot=content.tool or call.queued.slot, outcome="replied", text=both_ends(text, _LONGEST_RESULT))
        if call.ruling and call.refused:
            yield {**step, "outcome": "refused", "text": call.ruling.reason or "", "arguments": content.input}
        elif last and last.asked.acts:
            step["outcome"] = "unknown" if last.in_doubt else "done" if last.replied else "failed"
            yield {**step, "arguments": content.input, "approved_by": approvers.get(call, [])}
        elif last and last.replied and text:
            yield step


@contextmanager
def reopen_run(path: str | Path) -> Iterator[Journal]:
    """A journal to resume. A row's goes on within its batch's limits, while no command works on that batch."""
    if (folder := state_folder(path)) is None:
        with reopen_journal(path) as journal:
            yield journal
        return
    with open_ledger(folder) as ledger:
        id, state = _row_of(ledger, os.path.basename(path).removesuffix(".jsonl"))
        facts = ledger.facts
        with reopen_journal(path) as journal:
            journal.beside = facts.spending.minus(state.counted)
            try:
                yield journal
            finally:
                if (spent := journal.history.spending) != state.counted:
                    facts.spending = journal.beside.plus(spent)
                    ledger.put(id, replace(state, counted=spent, record=None), ledger.replies_of(id))


def _row_of(ledger: Ledger, journal: str) -> tuple[int, State]:
    ids = re.findall(rf"^{re.escape(ledger.facts.id)}-(\d+)-", journal)
    states = ((id, ledger.state(id)) for id in [*map(int, ids), *ledger.open_rows()])
    found = next(((id, state) for id, state in states if state.journal == journal and ledger.is_listed(id)), None)
    if found is None or _is_bound(found[1]) or ledger.facts.interrupted:
        message = f"this is a row of {str(ledger.folder).removesuffix('.state')}, and cannot go on by itself"
        raise error(Kind.USAGE, message, None, "repeat the command that ran it, with any --reply that it printed")
    return found
