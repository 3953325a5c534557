"""Taking out of a request what a `never` rule redacts, before it is journalled or checked."""

from collections.abc import Sequence

from msgspec.structs import replace

from ..ir.asks import Ask
from ..ir.clauses import Redactor
from ..ir.files import File
from ..ir.texts import Texts
from ..ir.values import Json

_SENT = ("brief", "records", "input", "messages", "system", "results")


async def redacted(redactors: Sequence[Redactor], value: Json, where: str | None) -> Json:
    for redact in redactors:
        value = await redact(value, where)
    return value


async def redacted_ask(redactors: Sequence[Redactor], ask: Ask, texts: Texts) -> Ask:
    """A model's later turn repeats its request, so only the results of its tools are counted there."""
    if not redactors:
        return ask
    parts = ask.body.json.value
    for name in filter(parts.get, _SENT):
        where = f"call {ask.id} to `{ask.slot}`" if name == "results" or not ask.continues else None
        if name in ("messages", "results"):  # Their keys and roles are troth's own.
            for one in parts[name]:
                one |= {key: await redacted(redactors, one[key], where) for key in one if key not in ("role", "files")}
        else:
            parts[name] = await redacted(redactors, parts[name], where)
    return replace(ask, body=replace(ask.body, json=texts.hold_value(parts)))


async def redacted_files(redactors: Sequence[Redactor], ask: Ask, files: Sequence[File]) -> tuple[File, ...]:
    async def without(file: File) -> File:
        text = await redacted(redactors, file.text, f"a file of call {ask.id} to `{ask.slot}`")
        return file if text == file.text else File(file["name"], text.encode())

    return tuple([await without(file) if file.kind == "text" else file for file in files])
