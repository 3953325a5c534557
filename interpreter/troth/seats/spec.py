"""A seat as it is configured, its pin, and where its text may go. No variable is read until it is asked for."""

import os
import re
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import ClassVar, NamedTuple, Self
from urllib.parse import SplitResult, urlsplit

from msgspec import Struct
from msgspec.structs import replace

from ..ir.diagnostics import Kind
from ..ir.errors import TrothError, error
from ..ir.outcomes import Usage
from ..ir.source import Located, Span
from ..ir.values import Json, canonical, digest
from ..ir.wording import excerpt
from .providers import COMPATIBLE, PROVIDERS, Provider
from .proxies import is_loopback, proxy_for

DEFAULT_LOCAL_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
LOCAL_SLOTS = 4
_LONG_REPLY = 21_333
HANDLE = re.compile(r"\$\{(\w+)\}")


class Price(Struct, frozen=True):
    """US dollars for a million tokens, and for a call."""

    input: float = 0
    output: float = 0
    cached_input: float | None = None
    cache_write: float | None = None
    call: float = 0

    def of(self, usage: Usage, *, kept_long: bool) -> float:
        """Providers that count writes to their cache charge a quarter more for them, or double for an hour."""
        read_rate = self.input if self.cached_input is None else self.cached_input
        write_rate = self.input * (2 if kept_long else 1.25) if self.cache_write is None else self.cache_write
        fresh = max(usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens, 0)
        sent = fresh * self.input + usage.cached_tokens * read_rate + usage.cache_write_tokens * write_rate
        return self.call + (sent + usage.output_tokens * self.output) / 1e6


class _Shaping(NamedTuple):
    """What a fingerprint covers besides the label, in the order in which it is hashed."""

    base_url: str | None = None
    temperature: float | None = None
    extra_body: Mapping[str, Json] = {}
    command: tuple[str, ...] = ()


class _Spec(Struct, frozen=True, kw_only=True, eq=False, dict=True):
    """What every kind of seat has."""

    kind: ClassVar[str]
    takes_tools: ClassVar[bool] = True

    name: str
    timeout: float = 600
    concurrency: int = 16
    requests_per_minute: float | None = None
    price: Price | None = None
    directory: str = "."
    span: Span | None = None
    # Once it is resolved, the variables that it was filled from.
    handles: tuple[str, ...] = ()
    # Once it is open, a digest of the files that define a function or a command, if they are known.
    code: str | None = None

    @property
    @abstractmethod
    def label(self) -> str: ...

    @property
    def free(self) -> bool:
        return self.price == Price()

    @property
    def room(self) -> int | None:
        """The longest prompt that may be sent, in tokens."""
        return None

    @property
    def takes_files(self) -> Sequence[str]:
        """Of the kinds `text`, `image` and `pdf`."""
        return ("text", "image", "pdf")

    @cached_property
    def fingerprint(self) -> str:
        """Covers what shapes a reply, and not how fast or how long it may be. Journals and batches store it."""
        return digest(canonical([self.label, *self._shaping()]))

    def resolved(self) -> Self:
        """With each `${HANDLE}` replaced from the environment."""
        return self

    def _shaping(self) -> _Shaping:
        return _Shaping()

    def _filled(self, text: str) -> str:
        def value(handle: re.Match[str]) -> str:
            if found := os.environ.get(handle[1], "").strip():
                return found
            message = f"seat `{self.name}` needs the variable {handle[1]}, which is not set"
            raise error(Kind.NO_SEAT, message, self.span, f"export {handle[1]}=...")

        return HANDLE.sub(value, text)


def _handles(*texts: str) -> tuple[str, ...]:
    return tuple(name for text in texts for name in HANDLE.findall(text))


class ModelSpec(_Spec, frozen=True, kw_only=True, eq=False, dict=True):
    kind = "model"

    provider: str
    model: str
    base_url: str | None = None
    api_key_env: str | None = None
    api_key_command: Sequence[str] = ()
    temperature: float | None = None
    max_tokens: int | None = None
    context_tokens: int | None = None
    extra_body: Mapping[str, Json] = {}
    retries: int = 2
    wire: str | None = None
    stream: bool | None = None
    files: Sequence[str] | None = None
    schemas: str = "auto"
    cache: str | None = None
    retention: str | None = None

    @cached_property
    def label(self) -> str:
        return f"{self.provider}:{self.model}"

    @cached_property
    def free(self) -> bool:
        return self.provider == "local" or super().free

    @property
    def takes_files(self) -> Sequence[str]:
        return PROVIDERS[self.provider].files if self.files is None else self.files

    @cached_property
    def room(self) -> int | None:
        """The embedded server counts for itself."""
        return None if self.provider == "local" else self.context_tokens or PROVIDERS[self.provider].context_tokens

    @cached_property
    def is_on_this_machine(self) -> bool:
        with suppress(ValueError):
            return is_loopback(urlsplit(self.base_url or PROVIDERS[self.provider].base_url).hostname)
        return False

    @cached_property
    def is_elsewhere(self) -> bool:
        """At an address that is not its provider's own."""
        return self.base_url is not None and not f"{self.base_url}/".startswith(f"{PROVIDERS[self.provider].base_url}/")

    @cached_property
    def dialect(self) -> Provider:
        """What its server takes. To choose a `cache` is to say that it takes OpenAI's fields for that."""
        provider = PROVIDERS[self.provider]
        if self.provider == "openai" and self.is_elsewhere and self.cache in (None, "off"):
            provider = COMPATIBLE
        elif self.provider == "openai" and self.is_elsewhere:
            provider = replace(provider, cap_field=COMPATIBLE.cap_field, schemas=COMPATIBLE.schemas)
        return replace(provider, schemas=replace(provider.schemas, tightens=self.schemas == "closed"))

    def wire_for(self, *, tools: bool) -> str:
        provider = PROVIDERS[self.provider]
        return self.wire or (provider.tool_wire if tools and not self.is_elsewhere else None) or provider.wire

    def streams(self, *, wanted: bool) -> bool:
        """A long reply from Anthropic's own address is streamed too, since a silent connection may be dropped."""
        if self.stream is not None:
            return self.stream
        long = self.provider == "anthropic" and not self.is_elsewhere and (self.reply_cap or 0) > _LONG_REPLY
        return wanted or long

    @cached_property
    def reply_cap(self) -> int | None:
        """A server that wants the cap under another name is given it in `extra_body`."""
        caps = (
            self.max_tokens,
            *map(self.extra_body.get, ("max_tokens", "max_completion_tokens", "max_output_tokens")),
        )
        return max((cap for cap in caps if isinstance(cap, int)), default=None)

    @property
    def key_variable(self) -> str | None:
        """A provider's key goes only to that provider's own address."""
        return self.api_key_env or (
            None if self.base_url or self.api_key_command else PROVIDERS[self.provider].key_variable
        )

    def resolved(self) -> Self:
        if not self._has_handles:
            return self
        return replace(
            self,
            model=self._filled(self.model),
            base_url=self._filled(self.base_url or "") or None,
            api_key_command=tuple(map(self._filled, self.api_key_command)),
            handles=_handles(self.base_url or "", *self.api_key_command[1:]),
        )

    @cached_property
    def _has_handles(self) -> bool:
        return bool(_handles(self.model, self.base_url or "", *self.api_key_command))

    def _shaping(self) -> _Shaping:
        return _Shaping(self.base_url, self.temperature, self.extra_body)


class ProgramSpec(_Spec, frozen=True, kw_only=True, eq=False):
    """The user's own code. It may say what a model is told of it as a tool."""

    description: str = ""
    parameters: Json = None


class CommandSpec(ProgramSpec, frozen=True, kw_only=True, eq=False):
    kind = "command"
    takes_tools = False

    command: tuple[str, ...]

    @property
    def label(self) -> str:
        return f"command {self.command[0]}".strip()

    @property
    def takes_files(self) -> Sequence[str]:
        return ("text",)

    def resolved(self) -> Self:
        return replace(self, command=tuple(map(self._filled, self.command)), handles=_handles(*self.command[1:]))

    def _shaping(self) -> _Shaping:
        return _Shaping(command=self.command)


class FunctionSpec(ProgramSpec, frozen=True, kw_only=True, eq=False):
    """`function` is a callable, or the name to import one by."""

    kind = "function"

    function: str | Callable[..., object]

    @property
    def label(self) -> str:
        if isinstance(self.function, str):
            return f"function {self.function}"
        return f"function {getattr(self.function, '__qualname__', type(self.function).__name__)}"


class McpSpec(_Spec, frozen=True, kw_only=True, eq=False):
    """A server that is started with a `command`, or reached at a `url`. With `tool`, the seat is that one tool."""

    kind = "mcp"
    takes_tools = False
    command: tuple[str, ...] = ()
    env: Mapping[str, str] = {}
    url: str | None = None
    api_key_env: str | None = None
    tool: str | None = None

    @property
    def label(self) -> str:
        host = re.split("[/?#]", (self.url or "").split("://", 1)[-1])[0].rpartition("@")[2]  # The rest may be a key.
        return f"MCP server {self.command[0] if self.command else host}"

    @property
    def takes_files(self) -> Sequence[str]:
        return ()

    @property
    def key_variable(self) -> str | None:
        return self.api_key_env

    def resolved(self) -> Self:
        env = {name: self._filled(value) for name, value in self.env.items()}
        return replace(
            self,
            command=tuple(map(self._filled, self.command)),
            env=env,
            url=self.url and self._filled(self.url),
            handles=_handles(*self.command[1:], *self.env.values(), self.url or ""),
        )

    def _shaping(self) -> _Shaping:
        return _Shaping(self.url, command=self.command)


class HumanSpec(_Spec, frozen=True, kw_only=True, eq=False):
    kind = "human"
    takes_tools = False

    @property
    def label(self) -> str:
        return "person"

    @property
    def free(self) -> bool:
        return True


class NameOnlySpec(_Spec, frozen=True, kw_only=True, eq=False):
    """A seat of which only the name is known, which is enough for a run that calls none."""

    kind = "stand-in"

    @property
    def label(self) -> str:
        return self.kind

    @property
    def free(self) -> bool:
        return True


SeatSpec = ModelSpec | CommandSpec | FunctionSpec | McpSpec | HumanSpec | NameOnlySpec
HUMAN = HumanSpec(name="human")


def from_address(address: str, name: str | None = None, span: Span | None = None) -> ModelSpec | None:
    """The seat that `provider:model` or `local` stands for."""
    provider, _, model = address.partition(":")
    model = model.strip() or (DEFAULT_LOCAL_MODEL if provider == "local" else "")
    if provider not in PROVIDERS or not model:
        return None
    return ModelSpec(name=name or address, provider=provider, model=model, span=span)


_DATE_SUFFIX = r"(?:-20\d\d(-?)(?:0[1-9]|1[0-2])\1(?:0[1-9]|[12]\d|3[01]))?"


def check_configured(spec: SeatSpec, pin: Located) -> None:
    """A model id that still holds a handle is checked again once the handle is resolved."""
    model = spec.model if isinstance(spec, ModelSpec) else None
    if isinstance(spec, NameOnlySpec) or model == pin.value or HANDLE.search(model or ""):
        return
    found = f"the model `{model}`" if model else f"a {spec.kind}"
    message = f"seat `{spec.name}` is {found}, but the slot is pinned to `{pin.value}`"
    notes = [f"the seat is defined at {spec.span}"] if spec.span else []
    raise error(Kind.PIN, message, pin.place, "give the seat the pinned model, or change the pin", *notes)


def is_model(reported: str, wanted: str) -> bool:
    # Never by prefix: `gpt-5.6-sol-pro` is not `gpt-5.6-sol`. OpenRouter's slug for a Claude has the version first.
    slug = re.sub(r"^(anthropic/claude)-([a-z]+)-([\d.]+)$", r"\1-\3-\2", wanted)
    return any(re.fullmatch(re.escape(name) + _DATE_SUFFIX, reported) for name in {wanted, slug})


def check_reported(seat: str, reported: str | None, pin: Located) -> None:
    """A pin holds when the seat is configured with exactly that id, and every reply reports it."""
    if not is_model(reported or "", pin.value):
        found = f"`{excerpt(reported, 100)}`" if reported else "no model"
        message = f"a reply from seat `{seat}` reports {found}, but the slot is pinned to `{pin.value}`"
        raise error(Kind.PIN, message, pin.place, "turn off any router, fallback or alias on the way to the model")


class Privacy(Struct, frozen=True, kw_only=True):
    """Where a project's text may go, as under `privacy` in troth.yaml. Whatever cannot be told is refused.

    `vouched` are the seats, other than models, that the project answers for.
    """

    hosts: tuple[str, ...] | None = None
    retention: str | None = None
    vouched: tuple[str, ...] = ()
    diagnostics: str = "full"

    @property
    def confines(self) -> bool:
        return self.hosts is not None or self.retention is not None or bool(self.vouched)

    @property
    def is_bare(self) -> bool:
        return self.diagnostics == "bare"

    def admitted(self, spec: SeatSpec) -> SeatSpec:
        """The seat as it may be used. `spec` has its handles resolved."""
        if not self.confines or isinstance(spec, HumanSpec | NameOnlySpec):
            return spec
        if isinstance(spec, ModelSpec):
            return spec if spec.provider == "local" else self._admitted_model(spec)
        url = spec.url if isinstance(spec, McpSpec) else None
        if url:
            self._require_listed(spec, url)
        if spec.name not in self.vouched and (self.retention or not url or self.hosts is None):
            help = "if it keeps to the project's `privacy`, list it there under `vouched`"
            raise _refused(spec, "is a program, and troth cannot tell what that does with text", help)
        return spec

    def _admitted_model(self, spec: ModelSpec) -> ModelSpec:
        provider = PROVIDERS[spec.provider]
        self._require_listed(spec, spec.base_url or provider.base_url)
        if self.retention and not (spec.retention or provider.unretained_suffices):
            help = "if your agreement with it, or your own server, keeps nothing, give the seat `retention: none`"
            raise _refused(spec, f"is on `{spec.provider}`, where no request can rule out retention", help)
        return replace(spec, retention=self.retention or spec.retention)

    def _require_listed(self, spec: SeatSpec, address: str) -> None:
        """Without TLS, a proxy reads the text too."""
        if self.hosts is None:
            return
        unlisted: str | None = "an address that cannot be read"
        with suppress(ValueError):
            url = urlsplit(address)
            proxy = proxy_for(url, spec.span) if url.scheme == "http" else None
            reached = [url, urlsplit(proxy)] if proxy else [url]
            unlisted = next(
                (one.netloc.rpartition("@")[2] or unlisted for one in reached if not self._lists(one)), None
            )
        if unlisted:
            help = "use another seat, or add the host under `privacy` in troth.yaml"
            raise _refused(spec, f"would reach {unlisted}, which is not one of the project's `hosts`", help)

    def _lists(self, url: SplitResult) -> bool:
        host = f"[{url.hostname}]" if ":" in (url.hostname or "") else url.hostname
        names = {host, f"{host}:{url.port or (443 if url.scheme == 'https' else 80)}"}
        return any(listed.lower() in names for listed in self.hosts or ())


def _refused(spec: SeatSpec, fault: str, help: str) -> TrothError:
    return error(Kind.PRIVACY, f"seat `{spec.name}` {fault}", spec.span, help)
