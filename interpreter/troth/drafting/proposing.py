"""What the library's drafting composite is given, and what is made of its result."""

from collections.abc import Iterator
from contextlib import suppress

from ..documents.export import export
from ..ir.clauses import Clause
from ..ir.errors import TrothError
from ..ir.nodes import Composite
from ..ir.values import Json
from ..linker.catalog import clauses_matched
from .gate import FEWEST_EXAMPLES, Review

DRAFTER = "std/draft-rules"
_SHOWN = (
    "name",
    "description",
    "slots",
    "config",
    "schemas",
    "templates",
    "definitions",
    "failure",
    "on_failure",
    "loop",
)
_SHORTEST_MATCH = 60
_FEWEST_VIOLATIONS = 2


def first_input(composite: Composite) -> dict[str, Json]:
    form = export(composite)
    document = {key: form[key] for key in _SHOWN if key in form}
    if guards := [str(rule) for clause in composite.clauses for rule in clause.rules if rule.otherwise]:
        document["guards"] = guards
    return {"document": document, "clauses": list({one["match"]: one for one in _wanted(composite)}.values())}


def _wanted(composite: Composite) -> Iterator[Json]:
    for clause in (one for one in composite.clauses if one.is_bare):
        match, hit = _match_for(clause, composite)
        if hit and all(one.is_bare for one in hit):
            text = " / ".join(dict.fromkeys(one.text for one in hit))
            yield {"match": match, "section": hit[0].section, "text": text}


def _match_for(clause: Clause, composite: Composite) -> tuple[str, list[Clause]]:
    """The start of its text, as short as finds it alone. All of it may find one in the other section too."""
    ends = (at for at, letter in enumerate(clause.text) if letter == " " and at >= _SHORTEST_MATCH)
    for match in (*(clause.text[:end] for end in ends), clause.text):
        hit = []
        with suppress(TrothError):
            hit = [composite.clauses[at] for at in clauses_matched(match, clause.span, composite)]
        if len(hit) == 1:
            break
    return match, hit


def repairs(found: Review) -> dict[str, Json]:
    """Further input: what each role wrote that cannot be used, and why. Nothing in it tells one of the other's work."""
    examples = [
        {"example": one.example.written.value, "problem": one.trouble} for one in found.examples if not one.returned
    ]
    rules = [
        {"match": one.entry["match"], "rules": one.rules, "problem": one.fault} for one in found.rulings if one.fault
    ]
    edits = [
        {
            "match": one.entry["match"],
            "edits": [each.edit | {"problem": each.flaw} for each in one.violations if each.flaw],
        }
        for one in found.rulings
        if one.violations and sum(not each.flaw for each in one.violations) < _FEWEST_VIOLATIONS
    ]
    faults = {"bad_examples": examples, "bad_rules": rules, "bad_edits": [one for one in edits if one["edits"]]}
    return {name: some for name, some in faults.items() if some}


def merged(found: Review, repaired: Json) -> dict[str, Json]:
    """The draft with its repairs, in place of what could not be used."""
    examples = [one.example.written.value for one in found.usable]
    again, entries = {one["match"]: one for one in repaired["clauses"]}, []
    for ruling in found.rulings:
        new = dict(again.get(ruling.entry["match"], {}))
        more = new.pop("violations", [])
        edits = [one.edit for one in ruling.violations if not (more and one.flaw)] + more
        entries.append((new if ruling.fault and len(new) > 1 else ruling.entry) | {"violations": edits})
    return {"subject": repaired["subject"], "examples": examples + repaired["examples"], "clauses": entries}


def pruned(found: Review) -> dict[str, Json]:
    """The draft without what shows nothing, where enough is left."""
    entries = []
    for ruling in found.rulings:
        sound = [one for one in ruling.violations if one.caught_on or not one.flaw]
        edits = sound if len(sound) >= _FEWEST_VIOLATIONS else ruling.violations
        is_thin = ruling.verdict == "kept" and len(edits) < _FEWEST_VIOLATIONS
        doubt = {"note": "The rule was tried on only one edit, and may be about something else."} if is_thin else {}
        entries.append(ruling.entry | doubt | {"violations": [one.edit for one in edits]})
    kept = found.usable if len(found.usable) >= FEWEST_EXAMPLES else found.examples
    return {
        "subject": found.composite.name,
        "examples": [one.example.written.value for one in kept],
        "clauses": entries,
    }
