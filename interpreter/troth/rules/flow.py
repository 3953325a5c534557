"""`hide: X from Y [except F]`, `isolate: X from Y [except F]` and `independent: SLOT`"""

import re
from collections.abc import Iterator
from typing import Self

from ..ir.clauses import RESULT, Endpoint, FlowRule, Monitor, Scope
from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import not_found
from ..ir.source import Code
from . import grammar
from .grammar import unknown_name

ENDPOINT = re.compile(r"([\w-]+)(?:\[[\"']?([^\]\"']+)[\"']?\])?((?:\.\w+)*)")
_EXCEPT = re.compile(r"\s[*_]*except[*_]*(?!\S)", re.IGNORECASE)
_FUNCTION = re.compile(r"([\w$]+)(?:\(\))?")


class Hide(FlowRule, frozen=True, kw_only=True):
    keyword = "hide"
    form = "X from SLOT [except FUNCTION]"
    about = (
        "No request to the slot depends on X, which is an input, a slot's replies, or a field of either. "
        "`result` may stand for the slot, and `except` may name functions of Definitions that release a part of X."
    )

    @classmethod
    def parse(cls, written: Code) -> Iterator[Self]:
        before, after = grammar.sides(cls, written, "from")
        excepts: tuple[str, ...] = ()
        if _EXCEPT.search(after.text):
            after, functions = grammar.sides(cls, after, "except")
            excepts = tuple(name[1] for name in grammar.names(cls, functions, _FUNCTION))
        sources, sinks = (list(map(endpoint, grammar.names(cls, side, ENDPOINT))) for side in (before, after))
        for sink in sinks:
            if sink.path:
                raise grammar.unreadable(cls, after, f"`{sink}` is a field, and only a slot is sent anything")
        for source in sources:
            yield from (cls(source=source, sink=sink, excepts=excepts, span=written.span) for sink in sinks)

    @property
    def text(self) -> str:
        return f"{self.source} from {self.sink}" + (f" except {', '.join(self.excepts)}" if self.excepts else "")

    def check(self, scope: Scope) -> Iterator[Diagnostic]:
        source, span = self.source, self.span
        if source.name == "input" and source.path and source.name not in (*scope.targets, *scope.inputs):
            message, help = f"`{self.keyword}` takes an input by its bare name", f"did you mean `{source.path[0]}`?"
            yield not_found(Kind.CLAUSE_NAME, source.name, message, span.narrow(str(source)), help)
        elif source.lane is None:
            yield from unknown_name(source.name, {*scope.targets, *scope.inputs}, "slot or input", span)
        else:
            yield from unknown_name(source.name, scope.targets, "slot", span)
        yield from unknown_name(self.sink.name, {*scope.targets, *[RESULT] * (not self.sink.lane)}, "slot", span)
        for lane in (source.lane, self.sink.lane):
            if scope.lanes is not None and lane is not None and not lane.isdigit():
                yield from unknown_name(lane, scope.lanes, "lane", span)
        # A rule about a misspelt field would hold whatever the loop did.
        for name, fields in scope.fields_along(source):
            yield from unknown_name(name, fields, f"field of `{source.name}` named", span)

    def enforce(self, monitor: Monitor) -> None:
        monitor.keep_apart(self)


class Isolate(Hide, frozen=True, kw_only=True):
    keyword = "isolate"
    about = "Like `hide`, and X does not reach the slot through other replies either."
    isolates = True


class Independent(FlowRule, frozen=True, kw_only=True):
    keyword = "independent"
    form = "SLOT"
    about = "No participant in the slot is sent anything that depends on another's replies."
    among_lanes = True

    @classmethod
    def parse(cls, written: Code) -> Iterator[Self]:
        for name in grammar.names(cls, written):
            yield cls(source=Endpoint(name[0]), sink=Endpoint(name[0]), span=written.span)

    @property
    def text(self) -> str:
        return self.sink.name

    def check(self, scope: Scope) -> Iterator[Diagnostic]:
        return unknown_name(self.sink.name, scope.targets, "slot", self.span)

    def enforce(self, monitor: Monitor) -> None:
        monitor.keep_apart(self)


def endpoint(written: re.Match[str]) -> Endpoint:
    return Endpoint(written[1], written[2], tuple(written[3].split(".")[1:]))
