"""Clauses in their YAML form, to IR."""

import re
from collections.abc import Iterator

from ..ir.codes import Kind
from ..ir.errors import Faults, error
from ..ir.located import Located
from ..ir.nodes import Allow, Clause, Endpoint, Hide, Independent, Never, Section
from ..ir.source import Code
from .phrases import split_commas, unticked

_SECTIONS: tuple[Section, ...] = ("invariants", "ensures")
_ENDPOINT = re.compile(r"([\w-]+)(?:\[[\"']?([^\]\"']+)[\"']?\])?((?:\.\w+)*)")
_ALLOW = re.compile(r"([\w`,\s-]+?)\s+if\s+(\S.*)", re.DOTALL)
_OTHERWISE = re.compile(r"`?(?:refuse|ask\s+`?([\w-]+))`?\.?", re.IGNORECASE)


def build_clauses(root: Located, faults: Faults) -> tuple[Clause, ...]:
    return tuple(
        build_clause(section, part, part if isinstance(part.value, str) else part.get("text"), faults)
        for section in _SECTIONS
        for part in root.get(section)
    )


def build_clause(section: Section, part: Located, text: Located, faults: Faults) -> Clause:
    """A rule that cannot be read goes to `faults`, and leaves a note so that its clause is not called unchecked."""
    earlier = len(faults)
    hides, nevers, allows = list[Hide](), list[Never](), list[Allow]()
    for key in ("hide", "isolate"):
        for item in part.get(key):
            with faults.collected():
                hides += _hides(key, item)
    for item in part.get("never"):
        with faults.collected():
            nevers.append(_never(item))
    with faults.collected():
        allows += _allows(part)
    noted = (isinstance(part.value, dict) and "note" in part.value) or len(faults) > earlier
    note = part.get("note").value
    clause = Clause(
        section=section,
        text=" ".join(text.value.split()),
        checks=tuple(Code(check.value.strip(), check.span) for check in part.get("check")),
        hides=tuple(hides),
        independents=tuple(
            Independent(slot.strip("`"), item.span)
            for item in part.get("independent")
            for slot in split_commas(item.value)
        ),
        nevers=tuple(nevers),
        allows=tuple(allows),
        judges=tuple(Code(judge.value.strip(), judge.span) for judge in part.get("judge")),
        note=(note if isinstance(note, str) else "") if noted else None,
        waived=part.get("waive").value,
        span=text.span,
    )
    with faults.collected():
        refuse_judged_invariant(clause)
    return clause


def refuse_judged_invariant(clause: Clause) -> None:
    if clause.judges and clause.section == "invariants":
        raise error(
            Kind.STRUCTURE, "an invariant cannot be judged", clause.judges[0].span, "move the clause to Ensures"
        )


def _hides(key: str, item: Located) -> Iterator[Hide]:
    sides = [list(map(_ENDPOINT.fullmatch, split_commas(side))) for side in item.value.replace("`", "").split(" from ")]
    if len(sides) != 2 or not all(side and all(side) for side in sides) or any(sink and sink[3] for sink in sides[1]):
        help = "write `X from Y`: X is an input, slot, slot.field or slot[lane]; Y is a slot or slot[lane]"
        raise error(Kind.STRUCTURE, f"cannot read the rule `{key}: {item.value}`", item.span, help)
    sources, sinks = (
        [Endpoint(match[1], match[2], tuple(match[3].split(".")[1:])) for match in side if match] for side in sides
    )
    yield from (Hide(source, sink, item.span, key == "isolate") for source in sources for sink in sinks)


def _never(item: Located) -> Never:
    expression, _, rest = item.value.rpartition(" to ")
    sinks = [_ENDPOINT.fullmatch(sink) for sink in split_commas(rest.replace("`", ""))]
    if not expression.strip() or not sinks or not all(sink and sink[0] == sink[1] for sink in sinks):
        help = "write `EXPR to SLOTS`: EXPR gives strings or patterns; SLOTS are slots, or `result`, with commas"
        raise error(Kind.STRUCTURE, "cannot read this `never` rule", item.span, help)
    return Never(Code(unticked(expression.strip()), item.span), tuple(sink[0] for sink in sinks if sink))


def _allows(clause: Located) -> Iterator[Allow]:
    """One `otherwise` serves every `allow` of its clause. Several go with them in order."""
    rules, otherwise = list(clause.get("allow")), list(clause.get("otherwise"))
    if otherwise and (not rules or len(otherwise) not in (1, len(rules))):
        help = "give one `otherwise` for all of a clause's `allow` rules, or one for each"
        raise error(Kind.STRUCTURE, "this `otherwise` has no `allow` of its own", otherwise[-1].span, help)
    for position, item in enumerate(rules):
        if not (written := _ALLOW.fullmatch(item.value.strip())):
            help = "write `SLOT if EXPR`, where EXPR is a check on `call`"
            raise error(Kind.STRUCTURE, "cannot read this `allow` rule", item.span, help)
        text = unticked(written[2])
        code = Code(text, item.span.narrow(text.split("\n")[0]))
        fate = _fate(otherwise[position % len(otherwise)]) if otherwise else (False, None)
        yield from (Allow(slot, code, *fate) for slot in split_commas(written[1].replace("`", "")))


def _fate(otherwise: Located) -> tuple[bool, str | None]:
    """Whether a call is refused, and who may approve it."""
    if otherwise.value is None:
        return False, None
    if not (written := _OTHERWISE.fullmatch(otherwise.value.strip())):
        message = f"cannot read `otherwise: {otherwise.value}`"
        raise error(Kind.STRUCTURE, message, otherwise.span, "write `refuse` or `ask SLOT`")
    return True, written[1]
