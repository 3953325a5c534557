"""A composite as a tool: what a caller may pass, and the job that comes of it."""

import base64
import re
from collections.abc import Mapping
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from ..contracts.standins import stand_in
from ..engine.engine import Engine
from ..engine.program import Job
from ..ir.diagnostics import Kind
from ..ir.errors import TrothError, error
from ..ir.files import File
from ..ir.limits import DATA_BYTES, MB
from ..ir.slots import takes_files
from ..ir.source import Located
from ..ir.values import Json, audit, compact
from ..ir.wording import excerpt, suggest
from ..linker.files import require_few
from ..linker.inputs import input_schema, overlaid
from ..linker.plan import CompositeTarget

_FILE = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "data": {"type": "string", "contentEncoding": "base64"}},
    "required": ["name", "data"],
}


class Offer(Struct, frozen=True, dict=True):
    """`job` has the operator's own input, which callers can neither see nor change."""

    target: CompositeTarget
    description: str
    job: Job

    @property
    def name(self) -> str:
        return re.sub(r"[^\w-]", "_", self.target.name, flags=re.ASCII)[:64]

    @cached_property
    def parameters(self) -> Json:
        return input_schema(replace(self.target, values={**self.target.values, **self.job.input.entries()}), _FILE)

    @property
    def result_schema(self) -> Json:
        """A reference would point elsewhere once this is part of another schema."""
        return {} if '"$ref"' in compact(self.target.offered) else dict(self.target.offered or {})

    def job_for(self, arguments: Mapping[str, Json]) -> Job:
        try:
            if len(compact(audit(arguments))) > DATA_BYTES:
                raise ValueError(f"they are larger than the limit of {DATA_BYTES // MB} MB")
        except ValueError as fault:
            raise error(Kind.INPUT, f"the arguments cannot be used: {fault}") from None
        known = self.parameters["properties"]
        for name in arguments:
            if name not in known:
                raise error(Kind.INPUT, f"there is no parameter `{excerpt(name, 80)}`", None, suggest(name, known))
        given = [(name, Located(self._with_files(name, value))) for name, value in arguments.items()]
        return replace(self.job, input=overlaid(self.job.input, given), trusted=tuple(self.job.input.value))

    async def require_runnable(self, engine: Engine) -> None:
        """Raises what would fail every call, by preparing one with made-up arguments."""
        arguments = stand_in(self.parameters, "text", items=1)
        for name in filter(self._takes_files, arguments):
            file = File("text", b"text")
            arguments[name] = [file] if isinstance(arguments[name], list) else file
        needed = [(name, Located(arguments[name])) for name in self.parameters["required"]]
        try:
            await engine.prepare(replace(self.job, input=overlaid(self.job.input, needed)))
        except TrothError as fault:
            if fault.cause.kind is not Kind.INPUT or fault.cause.file == "--set":
                raise

    def _takes_files(self, name: str) -> bool:
        return name in self.target.config and takes_files(self.target.config[name].type)

    def _with_files(self, name: str, value: Json) -> Json:
        if value is None or not self._takes_files(name):
            return value
        if not isinstance(value, list):
            return _file(name, value)
        require_few(len(value), None)
        return [_file(name, item) for item in value]


def _file(parameter: str, given: Json) -> File:
    try:
        name, data = given["name"], base64.b64decode("".join(given["data"].split()), validate=True)
        return File(re.split(r"[/\\]", name)[-1][:200] or parameter, data)
    except (TypeError, KeyError, AttributeError, ValueError):
        message = f"`{parameter}` must be a file's own content"
        raise error(Kind.INPUT, message, None, 'pass {"name": ..., "data": BASE64}; no path is read') from None
