"""Clauses in their YAML form, to IR."""

import itertools
from collections.abc import Iterator

from msgspec.structs import replace

from ..ir.clauses import SECTIONS, Clause, Guard, Rule, Section
from ..ir.codes import Kind
from ..ir.errors import Faults, error
from ..ir.located import Located
from ..ir.source import Code
from ..rules import KINDS
from ..rules.allow import with_otherwise
from .lookalikes import Lookalikes


def lookalikes_of(document: Located) -> Lookalikes:
    parts = (document.get(key).value for key in ("slots", "config", "with"))
    names = [name for part in parts if isinstance(part, dict) for name in part]
    return Lookalikes(names, knows_all=document.get("kind").value != "program")


def build_clauses(root: Located, faults: Faults) -> tuple[Clause, ...]:
    clauses, lookalikes = [], lookalikes_of(root)
    for section in SECTIONS:
        for part in root.get(section):
            text = part if isinstance(part.value, str) else part.get("text")
            clauses.append(clause := build_clause(section, part, text, faults))
            with faults.collected():
                refuse_misplaced(clause)
            earlier = len(faults)
            with faults.collected():
                _refuse_rule_as_text(clause, lookalikes)
            if len(faults) > earlier:
                clauses[-1] = replace(clause, note="")
    return tuple(clauses)


def build_clause(section: Section, part: Located, text: Located, faults: Faults) -> Clause:
    """A rule that cannot be read goes to `faults`, and leaves a note so that its clause is not called unchecked."""
    earlier, lines = len(faults), list[list[Rule]]()
    for keyword, kind in KINDS.items():
        for item in part.get(keyword):
            with faults.collected():
                lines.append(list(kind.parse(Code(item.value, item.span))))
    if len(faults) == earlier and isinstance(part.value, dict) and "otherwise" in part.value:
        with faults.collected():
            lines = list(_with_otherwise(lines, part.get("otherwise")))
    noted = (isinstance(part.value, dict) and "note" in part.value) or len(faults) > earlier
    note = part.get("note").value
    return Clause(
        section=section,
        text=" ".join(text.value.split()),
        rules=tuple(rule for line in lines for rule in line),
        note=(note if isinstance(note, str) else "") if noted else None,
        waived=part.get("waive").value,
        span=text.span,
    )


def refuse_misplaced(clause: Clause) -> None:
    for rule in clause.rules:
        if clause.section not in rule.sections:
            message = f"`{rule.keyword}:` cannot stand in {clause.section.title()}"
            raise error(Kind.STRUCTURE, message, rule.span, f"move the clause to {rule.sections[0].title()}")


def _refuse_rule_as_text(clause: Clause, lookalikes: Lookalikes) -> None:
    text, span = clause.text, clause.span
    help = (
        "write the promise in English, with the rule under it: a sub-item in Markdown, or a key beside `text` in YAML"
    )
    if keyword := next(filter(None, map(lookalikes.stray_in, lookalikes.split(text))), None):
        raise error(Kind.STRUCTURE, f"`{keyword}:` is part of a clause's text here", span.narrow(keyword), help)
    if not clause.rules and clause.note is None:
        if slip := lookalikes.slip_in(text, under_clause=False):
            raise error(
                Kind.STRUCTURE,
                slip.message,
                span.narrow(slip.word),
                f"{slip.help} Then {help}" if slip.is_near else help,
            )
        if lookalikes.is_test(text):
            raise error(Kind.STRUCTURE, "this expression has no keyword, so nothing runs it", span, help)


def _with_otherwise(lines: list[list[Rule]], written: Located) -> Iterator[list[Rule]]:
    """One `otherwise` serves every guard of its clause. Several go with them in order."""
    choices, guarded = list(written), sum(isinstance(line[0], Guard) for line in lines)
    if not choices:
        raise error(Kind.STRUCTURE, "nothing follows `otherwise:`", written.span, "write `refuse` or `ask SLOT`")
    if not guarded or len(choices) not in (1, guarded):
        help = "give one `otherwise` for all of a clause's `allow` rules, or one for each; no other rule takes one"
        raise error(Kind.STRUCTURE, "this `otherwise` has no `allow` of its own", choices[-1].span, help)
    turns = itertools.cycle(choices)
    for line in lines:
        guards = [rule for rule in line if isinstance(rule, Guard)]
        if guards and (choice := next(turns)).value is not None:
            yield [with_otherwise(rule, Code(choice.value, choice.span)) for rule in guards]
        else:
            yield line
