"""Rules about an eval's expressions, so that a misspelt name is found before any row is bought."""

import re
from collections.abc import Collection, Iterator, Sequence

from ..documents.evals import Eval
from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic
from ..ir.nodes import Composite
from ..ir.outcomes import Usage
from ..ir.source import Code
from ..ir.values import Json
from ..ir.wording import closest, suggest
from ..linker.inputs import input_names
from ..linker.plan import CompositeTarget
from ..loops.expressions import fields_read, free_variables, members_read, variables_bound
from ..loops.proofs.prototypes import LIST_NAMES, PRIMITIVE_NAMES, words
from ..loops.summary import summarise
from .clauses import unknown_name
from .syntax import definition_syntax, expression_syntax

_GLOBALS = words("""
    input calls state result row usage identical receives concurrent before same exactlyOnce vouched digest render
    globalThis undefined eval isFinite isNaN parseFloat parseInt escape unescape arguments
    decodeURI decodeURIComponent encodeURI encodeURIComponent
""")
_METHODS = LIST_NAMES | PRIMITIVE_NAMES | words("toISOString toDateString toTimeString toUTCString")
# Of lists, sets, regular expressions and their matches, and calls.
_FIELDS = _METHODS | words("""
    length size index groups source flags lastIndex name message done value
    target lane model brief records input reply error messages system attach tools max_steps results tool
""")


def metric_findings(spec: Eval, target: CompositeTarget, columns: Collection[str] | None) -> list[Diagnostic]:
    """`columns` are those that `row` holds, if the rows have been read."""
    shared = (spec.definitions,) if spec.definitions else ()
    questions = spec.questions.values()
    if faults := [*definition_syntax(shared), *(one for code in questions for one in expression_syntax(code))]:
        return faults
    owners = _closed_owners(target) | ({} if columns is None else {"row": columns})
    defined = variables_bound("\n;".join(code.text for code in (*target.definitions, *shared)))
    for code in (*shared, *questions):
        for name, piece in free_variables(code.text):
            faults += () if name[0].isupper() else unknown_name(name, _GLOBALS | defined, "name", piece.span(code))
        for owner, name, piece in members_read(code.text):
            if owner in owners.keys() - defined and name != "hasOwnProperty":
                faults += unknown_name(name, owners[owner], f"field of `{owner}` named", piece.span(code))
    return faults


def _closed_owners(target: CompositeTarget) -> dict[str, Collection[str]]:
    composite, summary = target.composite, summarise(target.composite.loop.text)
    owners: dict[str, Collection[str]] = {
        "input": {*input_names(target), "task_brief"},
        "calls": summary.call_groups(composite),
        "usage": list(Usage().to_json()),
    }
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
    closed = only_models and all(one.get("additionalProperties") is False for one in objects)
    closed = closed and not any({"parse", "schema"} & summarise(one.loop.text).words for one in composites)
    codes: list[Code] = [*filter(None, [spec.definitions]), *spec.questions.values()]
    mentioned = set(re.findall(r"[\w$]+", "\n".join(texts))) | _FIELDS | Usage().to_json().keys()
    own = "\n".join(code.text for code in codes)
    for code in codes:
        for name, called, piece in fields_read(code.text):
            # The metrics' own objects have fields too, which are written there without a dot.
            if name in mentioned or re.search(rf"(?<![\w$.]){re.escape(name)}(?![\w$])", own):
                continue
            choices = _METHODS if called else {*declared, "length"}
            if closest(name, choices, 0.78) or (closed and not called):
                message = f"nothing in this run has a {'method' if called else 'field'} `{name}`"
                help = suggest(name, choices, f'correct it, or write `["{name}"]` if it is right')
                yield name, Diagnostic(Kind.CLAUSE_NAME, message, piece.span(code), help)


def _objects(schema: Json) -> Iterator[dict[str, Json]]:
    """The parts of a schema that describe an object."""
    if isinstance(schema, dict) and ("properties" in schema or "object" in str(schema.get("type"))):
        yield schema
    for part in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        yield from _objects(part)
