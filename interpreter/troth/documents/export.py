"""IR back to its YAML form, which `troth show --ir` prints."""

from collections.abc import Mapping

from ..ir.clauses import Clause
from ..ir.nodes import Composite, Document, Program, Service
from ..ir.slots import Slot
from ..ir.source import Located
from ..ir.values import Json
from ..ir.wording import as_duration


def export(document: Document) -> Json:
    form: Json = {"name": document.name, "kind": document.kind, "version": document.version}
    form["description"] = document.description
    if isinstance(document, Service):
        form |= {key: list(getattr(document, key)) for key in ("requires", "ensures", "errors", "strategies")}
        form |= {"seat": document.seat, "schema": document.schema and document.schema.value}
    if isinstance(document, Program):
        form |= {"compose": document.compose and document.compose.value, "with": _values(document.bindings)}
        form["take"] = document.take and document.take.value
        form |= {"pins": _values(document.pins), "services": _values(document.services)}
    if isinstance(document, Composite):
        form["slots"] = {name: _slot(slot) for name, slot in document.slots.items()}
    if isinstance(document, Composite | Program):
        form["config"] = {
            name: _set({"type": field.type, "optional": field.optional, "description": field.description})
            | ({} if field.default is None else {"default": field.default})
            for name, field in document.config.items()
        }
        for section in ("invariants", "ensures"):
            form[section] = [_clause(clause) for clause in document.clauses if clause.section == section]
        form["definitions"] = "".join(code.text for code in document.definitions)
    if isinstance(document, Composite):
        form["schemas"] = {name: schema.value for name, schema in document.schemas.items()}
        form["templates"] = document.template_texts
        form["loop"] = document.loop.text
        form |= {"answer": document.answer, "failure": list(document.failure)}
        form["on_failure"] = document.on_failure if document.on_failure != "throw" else None
        form["glance"] = document.glance and document.glance.text
        form["report"] = document.report and document.report.text
    return _set(form)


def _set(mapping: Json) -> Json:
    return {key: value for key, value in mapping.items() if value}


def _values(parts: Mapping[str, Located]) -> Json:
    return {name: part.value for name, part in parts.items()}


def _slot(slot: Slot) -> Json:
    form = {key: getattr(slot, key) for key in ("description", "primary", "list", "optional", "exact", "tool", "fixed")}
    form |= {"idempotent": slot.idempotent, "expires": slot.expires and as_duration(slot.expires)}
    form |= {"read-only": slot.read_only, "parameters": slot.parameters and slot.parameters.value}
    form["accept"] = [code.text for code in slot.accept]
    form |= {key: list(map(str, getattr(slot, key))) for key in ("requires", "ensures")}
    form |= {key: list(getattr(slot, key)) for key in ("default", "pin", "failure")}
    return _set(form) | {"repairs": slot.repairs}


def _clause(clause: Clause) -> Json:
    form: Json = {"text": clause.text}
    for rule in clause.rules:
        form.setdefault(rule.keyword, []).append(rule.text)
    otherwise = [rule.otherwise for rule in clause.rules if rule.choices]
    form["otherwise"] = otherwise if any(otherwise) else None
    return _set(form | {"note": clause.note is not None and (clause.note or True)})
