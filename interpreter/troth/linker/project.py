"""troth.yaml: the only file that can name addresses, keys, commands and functions."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from ..documents import formats
from ..documents.conform import conform
from ..documents.files import read_source
from ..documents.schemas import schema_faults
from ..documents.yaml_reader import read_yaml
from ..ir.budgets import Limits
from ..ir.diagnostics import Kind
from ..ir.errors import Faults, TrothError, error
from ..ir.source import Located, Source, Span, written_at
from ..ir.values import Json
from ..ir.wording import closest, suggest
from ..seats.providers import PROVIDERS
from ..seats.spec import (
    DEFAULT_LOCAL_MODEL,
    HUMAN,
    CommandSpec,
    FunctionSpec,
    HumanSpec,
    McpSpec,
    ModelSpec,
    Price,
    Privacy,
    SeatSpec,
    from_address,
)
from .library import resolve_path

PROJECT_FILES = ("troth.yaml", "troth.yml")
_SEAT_OPTIONS = {key for schema in formats.SEATS.values() for key in schema["properties"]}
_HOMES = (
    dict.fromkeys(_SEAT_OPTIONS, "inside a seat, under `seats`")
    | dict.fromkeys(formats.LIMITS["properties"], "under the top-level `limits`")
    | dict.fromkeys(formats.PROJECT["properties"], "at the top level")
    | {"default": "under `seats`", "api_key": "in the environment: name its variable with `api_key_env`"}
)
_MODEL_ONLY = dict.fromkeys(formats.SEATS["provider"]["properties"], "in a seat that has a `provider`")
# These could change which model answers, or what it is asked, behind the back of a pin or a clause.
_RESERVED = ("model", "models", "route", "messages", "system", "stream", "n")
_RESERVED_FOR_RESPONSES = ("input", "instructions", "previous_response_id", "conversation")


class Telemetry(Struct, frozen=True):
    """That runs are exported as spans, and whether these hold prompts and replies."""

    content: bool = False


class Project(Struct, frozen=True, kw_only=True):
    """Paths are relative to the working directory. `aliases` are the names in `seats` that stand for other names."""

    root: Path = Path()
    paths: tuple[str, ...] = ("composites",)
    contracts: tuple[str, ...] = ()
    seats: Mapping[str, SeatSpec] = {}
    aliases: Mapping[str, Located] = {}
    limits: Limits = field(default_factory=Limits)
    telemetry: Telemetry | None = None
    privacy: Privacy = field(default_factory=Privacy)
    # The store is this SQLite file, unless that variable holds the address of a PostgreSQL server.
    store_path: str = ".troth/store.sqlite"
    store_url_env: str | None = None

    def with_seats(self, seats: Located) -> "Project":
        """Add seats written as in troth.yaml, or as callables."""
        entries = seats.entries()
        names = [*entries, *self.seats]
        aliases = {
            name: entry
            for name, entry in entries.items()
            if isinstance(entry.value, str) and entry.value != name and entry.value in names
        }
        defined, faults = {}, Faults()
        for name in (name for name in entries if name not in aliases):
            with faults.collected():
                defined[name] = replace(_seat(name, entries[name], names), directory=str(self.root))
        faults.raise_any()
        return self._with(defined, aliases)

    def seat_for(self, name: str) -> SeatSpec | None:
        return self.seats.get(name) or from_address(name) or (HUMAN if name == HUMAN.name else None)

    def with_default(self, model: str) -> "Project":
        """`model`, from `--model`, is a seat's name or an address, which then is the seat's name."""
        if (spec := self.seat_for(model)) is None:
            raise _not_a_seat("default", written_at(model, Source("--model", model).find(1)), list(self.seats))
        return self._with({"default": spec}, {})

    def with_specs(self, specs: Mapping[str, SeatSpec]) -> "Project":
        """These names stand for these seats, whatever they stood for before."""
        aliases = {name: entry for name, entry in self.aliases.items() if name not in specs}
        return replace(self, seats={**self.seats, **specs}, aliases=aliases)

    def with_contracts(self, paths: Sequence[str]) -> "Project":
        return replace(
            self,
            contracts=tuple(dict.fromkeys([*self.contracts, *(os.path.normpath(resolve_path(one)) for one in paths)])),
        )

    def with_telemetry(self, written: Located) -> "Project":
        conform(written, formats.TELEMETRY, "`telemetry`")
        options = written.value if isinstance(written.value, dict) else {}
        if options.get("content") and self.privacy != Privacy():
            message = "spans with `content` would take prompts and replies past the project's `privacy`"
            raise error(Kind.PRIVACY, message, written.get("content").key_place, "leave `content` out")
        return replace(self, telemetry=None if written.value is False else Telemetry(**options))

    def with_limits(self, limits: Located) -> "Project":
        conform(limits, formats.LIMITS, "`limits`", _HOMES)
        return replace(self, limits=replace(self.limits, **limits.value))

    def _with(self, defined: Mapping[str, SeatSpec], aliases: Mapping[str, Located]) -> "Project":
        """An earlier alias follows its seat when that is defined anew."""
        aliases = {name: entry for name, entry in self.aliases.items() if name not in defined} | dict(aliases)
        seats = {**self.seats, **defined}
        return replace(self, aliases=aliases, seats=seats | {name: seats[_meant(name, aliases)] for name in aliases})


def _project_file(start: Path) -> str | None:
    """Walk up from a folder, no further than the repository's root."""
    for folder in (start.resolve(), *start.resolve().parents):
        found = [folder / name for name in PROJECT_FILES if (folder / name).is_file()]
        if paths := [str(path) if start.is_absolute() else os.path.relpath(path) for path in found]:
            if paths[1:]:
                message = f"{paths[0]} is read, and this file beside it would not be"
                raise error(Kind.STRUCTURE, message, Span(Source(paths[1], "")), "merge the two")
            return paths[0]
        if (folder / ".git").exists():
            break
    return None


def project_root() -> Path:
    return Path(_project_file(Path()) or "").parent


def find_project(start: Path = Path()) -> Project:
    """`start` is a folder in the project, or its troth.yaml."""
    if not start.exists():
        raise error(Kind.UNREADABLE, f"{start} does not exist", None, "give the project's folder")
    if path := str(start) if start.is_file() else _project_file(start):
        return parse_project(read_source(path))
    return Project(root=start, paths=(str(start / "composites"),))


@lru_cache(maxsize=16)
def _conforming(source: Source) -> Located:
    written = read_yaml(source)
    written = written.holding({} if written.value is None else written.value)
    conform(written, formats.PROJECT, "troth.yaml", _HOMES)
    return written


def parse_project(source: Source) -> Project:
    written, root = _conforming(source), Path(source.path).parent

    def beside(entry: Located) -> str:
        found: str = os.path.normpath(root / entry.value.replace("\\", "/"))
        if not os.path.exists(found):
            found = os.path.normpath(root / resolve_path(entry.value.replace("\\", "/"), entry.span))
        if not os.path.exists(found):
            raise error(Kind.UNREADABLE, f"{found} does not exist", entry.span, "paths are relative to troth.yaml")
        return found

    paths = tuple(map(beside, written.get("paths"))) if "paths" in written.value else (str(root / "composites"),)
    project = Project(root=root, paths=paths, contracts=tuple(map(beside, written.get("contracts"))))
    project = replace(project, privacy=_privacy(written.get("privacy", {})))
    store = written.get("store", {})
    _require_variable(store.get("url_env", "NONE"), "url_env")
    project = replace(project, **{f"store_{key}": value for key, value in store.value.items()})
    project = project.with_telemetry(written.get("telemetry", False))
    return project.with_seats(written.get("seats")).with_limits(written.get("limits", {}))


def _privacy(written: Located) -> Privacy:
    for host in written.get("hosts"):
        if not re.fullmatch(r"([\w.-]+|\[[\da-fA-F:.]+\])(:\d+)?", host.value):
            help = "write the name alone, such as openrouter.ai, or with a port; there are no wildcards"
            raise error(Kind.STRUCTURE, f"`{host.value}` is not a host", host.place, help)
    options: Json = {key: tuple(part) if isinstance(part, list) else part for key, part in written.value.items()}
    return Privacy(**options)


def _meant(name: str, aliases: Mapping[str, Located]) -> str:
    chain = [name]
    while chain[-1] in aliases:
        if aliases[chain[-1]].value in chain:
            message = f"seats name each other in a circle: {' -> '.join(chain)}"
            raise error(Kind.CYCLE, message, aliases[name].place, "give one of them a model")
        chain.append(aliases[chain[-1]].value)
    return chain[-1]


def _seat(name: str, entry: Located, others: list[str]) -> SeatSpec:
    value = entry.value
    if callable(value):
        return FunctionSpec(name=name, function=value)
    if isinstance(value, str) and (spec := from_address(value, name, entry.place)):
        return spec
    if not isinstance(value, dict):
        raise _not_a_seat(name, entry, others)
    if len(forms := [key for key in formats.SEATS if key in value]) > 1:
        message = f"seat `{name}` has both `{forms[0]}` and `{forms[1]}`"
        raise error(Kind.STRUCTURE, message, entry.get(forms[1]).key_place, "keep one")
    form = next((key for key in (*forms, *formats.SEATS) if closest(key, value, 0.8)), "provider")
    function = {"function": "callable"} if callable(value.get("function")) else {}
    for command in (entry.get("command"), entry.get("mcp").get("command"), entry.get("api_key_command")):
        if isinstance(command.value, str):
            help = "write `[program, argument, ...]`; no shell is involved"
            raise error(Kind.STRUCTURE, "a command must be a list", command.place, help)
    for key in (entry.get("api_key"), entry.get("mcp").get("api_key")):
        if key.value is not None:  # With no excerpt, which would print the key.
            message = f"seat `{name}` holds an `api_key`, which belongs {_HOMES['api_key']}"
            raise error(Kind.STRUCTURE, message, _unquoted(key))
    conform(entry.holding(value | function), formats.SEATS[form], f"seat `{name}`", _HOMES | _MODEL_ONLY)
    Faults(schema_faults(entry.get("parameters", {}), ["object"])).raise_any()
    options: dict[str, Json] = value | {"price": Price(**value["price"]) if "price" in value else None}
    if form == "provider":
        options["model"] = _checked_model(name, entry)
        options["api_key_command"] = tuple(map(str, value.get("api_key_command", ())))
        if "api_key_env" in value and "api_key_command" in value:
            message = f"seat `{name}` has both `api_key_env` and `api_key_command`"
            raise error(Kind.STRUCTURE, message, entry.get("api_key_command").key_place, "keep one")
        return ModelSpec(name=name, span=entry.key_place, **options)
    if form == "command":
        options["command"] = tuple(map(str, value["command"]))
        return CommandSpec(name=name, span=entry.key_place, **options)
    if form == "mcp":
        del options["mcp"]
        return McpSpec(name=name, span=entry.key_place, **options, **_mcp_server(name, entry.get("mcp")))
    if form == "human":
        return HumanSpec(name=name, span=entry.key_place)
    return FunctionSpec(name=name, span=entry.key_place, **options)


def _mcp_server(name: str, server: Located) -> dict[str, Json]:
    conform(server, formats.MCP_SERVERS["url" if "url" in server.value else "command"], f"the server of seat `{name}`")
    _require_variable(server.get("api_key_env", "NONE"))
    env = {variable: str(text) for variable, text in server.value.get("env", {}).items()}
    return {**server.value, "command": tuple(map(str, server.value.get("command", ()))), "env": env}


def _require_variable(variable: Located, key: str = "api_key_env") -> None:
    if not re.fullmatch(r"[A-Za-z_]\w*", variable.value):
        help = "give the bare name, such as MY_KEY, and export the secret under it"
        raise error(Kind.STRUCTURE, f"`{key}` must be the name of a variable", _unquoted(variable), help)


def _checked_model(name: str, entry: Located) -> str:
    is_responses = entry.get("wire").value == "responses" or (
        "base_url" not in entry.value and PROVIDERS[entry.value["provider"]].tool_wire == "responses"
    )
    reserved = (*_RESERVED, *_RESERVED_FOR_RESPONSES) if is_responses else _RESERVED
    for key in reserved:
        if key in entry.get("extra_body", {}).value:
            place = entry.get("extra_body").get(key).key_place
            raise error(Kind.STRUCTURE, f"`extra_body` may not set `{key}`", place, "remove it; troth sets this itself")
    _require_variable(entry.get("api_key_env", "NONE"))
    model: str = entry.get("model", DEFAULT_LOCAL_MODEL if entry.value["provider"] == "local" else "").value
    if not model:
        raise error(Kind.STRUCTURE, f"seat `{name}` has no `model`", entry.key_place, "add the provider's id for it")
    return model


def _unquoted(part: Located) -> Span | None:
    """A place whose line is not shown, since it may hold a key."""
    return part.place and replace(part.span, source=replace(part.span.source, text=""))


def _not_a_seat(name: str, entry: Located, others: list[str]) -> TrothError:
    if name in _SEAT_OPTIONS or name in formats.PROJECT["properties"]:
        return error(Kind.STRUCTURE, f"`{name}` is not a seat", entry.key_place, f"`{name}` belongs {_HOMES[name]}")
    provider, colon, _ = str(entry.value).partition(":")
    usual = f"write PROVIDER:MODEL, `local` or another seat's name; the providers are {', '.join(PROVIDERS)}"
    choices = [choice for choice in (PROVIDERS if colon else [*others, "local"]) if choice not in (provider, name)]
    return error(Kind.NO_SEAT, f"`{entry.value}` is not a seat", entry.place, suggest(provider, choices, usual))
