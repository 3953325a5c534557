"""Rules about test and eval files, for what would fail whatever the replies."""

import os
import re
from collections.abc import Collection, Iterator, Sequence

from ..documents import formats
from ..documents.conform import conform
from ..documents.evals import Eval
from ..ir.clauses import JUDGE_SLOT
from ..ir.diagnostics import BY_CODE, Diagnostic, Kind
from ..ir.errors import Faults
from ..ir.nodes import Composite
from ..ir.options import OCCASIONAL
from ..ir.outcomes import Usage
from ..ir.source import Code, Located
from ..ir.values import Json
from ..ir.wording import closest, suggest
from ..linker.inputs import unknown_inputs
from ..linker.plan import CompositeTarget
from ..loops.expressions import CHECK_NAMES, fields_read, free_variables, is_a_test, members_read, variables_bound
from ..loops.proofs.prototypes import words
from ..loops.summary import summarise
from ..rules.grammar import unknown_name
from ..sandbox.syntax import built_in_names
from .syntax import definition_syntax, expression_syntax

_CALL_FIELDS = words("target lane model brief records input reply error").union(OCCASIONAL)


def case_findings(case: Located, path: str, target: CompositeTarget) -> list[Diagnostic]:
    expect, journal = case.get("expect"), case.get("journal")
    faults = Faults(one for check in expect.get("checks") for one in expression_syntax(Code(check.value, check.span)))
    if (code := expect.get("code")).value not in (None, *BY_CODE):
        faults.append(
            Diagnostic(Kind.STRUCTURE, f"there is no code `{code.value}`", code.span, "see the manual's Diagnostics")
        )
    if journal.value and not os.path.isfile(os.path.join(os.path.dirname(path), journal.value)):
        help = "give its path from this file's folder"
        faults.append(Diagnostic(Kind.UNREADABLE, f"{journal.value} does not exist", journal.span, help))
    if not expect.get("code").value and expect.get("status").value != "invalid":
        faults += unknown_inputs(target, case.get("input").entries())
    slots = {*summarise(target.composite.loop.text).call_groups(target.composite), JUDGE_SLOT}
    for key, replies in case.get("replies").entries().items():
        faults += unknown_name(key.partition("/")[0], slots, "slot", replies.key_place or replies.span)
    for reply in (reply for replies in case.get("replies").entries().values() for reply in replies):
        if formats.is_special_reply(reply.value):
            with faults.collected():
                conform(reply, formats.SPECIAL_REPLY, "the reply")
    return faults


def metric_findings(spec: Eval, target: CompositeTarget, columns: Collection[str] | None) -> list[Diagnostic]:
    """`columns` are those that `row` holds, if the rows have been read."""
    shared = (spec.definitions,) if spec.definitions else ()
    questions = spec.questions.values()
    if faults := [*definition_syntax(shared), *(one for code in questions for one in expression_syntax(code))]:
        return faults
    owners = _closed_owners(target) | ({} if columns is None else {"row": columns})
    defined = variables_bound("\n;".join(code.text for code in (*target.definitions, *shared)))
    known = {*CHECK_NAMES, *built_in_names().globals, "row", "usage", "arguments", *defined}
    for code in (*shared, *questions):
        for name, piece in free_variables(code.text):
            faults += unknown_name(name, known, "name", piece.span(code))
        # A name that is also written as a string is being tested for.
        optional = {"hasOwnProperty", *re.findall(r"""["'](\w+)["'](?: +in |\))""", code.text)}
        for owner, name, piece in members_read(code.text):
            if owner in owners.keys() - defined and name not in optional:
                faults += unknown_name(name, owners[owner], f"field of `{owner}` named", piece.span(code))
    rates = [name for name, code in spec.questions.items() if name != "accuracy" and is_a_test(code.text)]
    return [*faults, *spec.gates_beyond_rates(rates)]


def _closed_owners(target: CompositeTarget) -> dict[str, Collection[str]]:
    composite, summary = target.composite, summarise(target.composite.loop.text)
    owners: dict[str, Collection[str]] = {
        "input": set(target.input_names),
        "calls": summary.call_groups(composite),
        "usage": list(Usage().to_json()),
    }
    if not summary.state_escapes:
        owners["state"] = summary.state_fields(composite)
    result = composite.schemas["result"].value if "result" in composite.schemas and not target.take else {}
    if (
        result.get("additionalProperties") is False
        and result.get("type") == "object"
        and "patternProperties" not in result
    ):
        owners["result"] = result.get("properties", {})
    return owners


def fields_from_nowhere(
    spec: Eval, composites: Sequence[Composite], texts: Sequence[str], *, only_models: bool
) -> Iterator[tuple[str, Diagnostic]]:
    """Fields that a metric reads, and that none of `texts` so much as mentions.

    Where a seat may answer with fields that no schema lists, only a near miss of a known field is one.
    """
    objects = [
        one for composite in composites for schema in composite.schemas.values() for one in _objects(schema.value)
    ]
    declared = {name for one in objects if isinstance(one.get("properties"), dict) for name in one["properties"]}
    codes: list[Code] = [*filter(None, [spec.definitions]), *spec.questions.values()]
    own, loops = "\n".join(code.text for code in codes), "\n".join(one.loop.text for one in composites)
    closed = only_models and all(one.get("additionalProperties") is False for one in objects)
    closed = closed and not re.search(r"\b(parse|schema)\b", own + loops)
    built_in = built_in_names().members
    mentioned = {
        *re.findall(r"[\w$]+", "\n".join(texts)),
        *built_in,
        *_CALL_FIELDS,
        *Usage().to_json(),
        "done",
        "value",
    }
    near = {*declared, *re.findall(r"\w{4,}", loops), *_CALL_FIELDS, "length"}
    for code in codes:
        for name, called, piece in fields_read(code.text):
            # The metrics' own objects have fields too, which are written there without a dot.
            if re.search(rf"(?<![\w$.]){re.escape(name)}(?![\w$])", own):
                continue
            # Data has no methods of its own.
            if name not in mentioned and (called or closed or closest(name, near, 0.78)):
                message = f"nothing in this run has a {'method' if called else 'field'} `{name}`"
                help = suggest(name, built_in if called else near, f'correct it, or write `["{name}"]` if it is right')
                yield name, Diagnostic(Kind.CLAUSE_NAME, message, piece.span(code), help)


def _objects(schema: Json) -> Iterator[dict[str, Json]]:
    """The parts of a schema that describe an object."""
    if isinstance(schema, dict) and ("properties" in schema or "object" in str(schema.get("type"))):
        yield schema
    if isinstance(schema, dict | list):
        for part in schema.values() if isinstance(schema, dict) else schema:
            yield from _objects(part)
