"""A seat as it is configured. Nothing here reads a variable until it is asked to."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from ..ir.codes import Kind
from ..ir.diagnostics import error
from ..ir.outcomes import Usage
from ..ir.source import Span
from ..ir.values import Json, canonical, digest
from .providers import PROVIDERS

DEFAULT_LOCAL_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
LOCAL_SLOTS = 4
HANDLE = re.compile(r"\$\{(\w+)\}")


@dataclass(frozen=True, slots=True)
class Price:
    """US dollars for a million tokens, and for a call."""

    input: float = 0
    output: float = 0
    cached_input: float | None = None
    call: float = 0

    def of(self, usage: Usage) -> float:
        cached_rate = self.input if self.cached_input is None else self.cached_input
        fresh = usage.input_tokens - usage.cached_tokens
        tokens = fresh * self.input + usage.cached_tokens * cached_rate + usage.output_tokens * self.output
        return self.call + tokens / 1e6


@dataclass(frozen=True, kw_only=True, eq=False)
class SeatSpec:
    name: str
    kind: Literal["model", "command", "function", "stand-in"]
    provider: str = ""
    model: str = ""
    base_url: str | None = None
    api_key_env: str | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    context_tokens: int | None = None
    extra_body: Mapping[str, Json] = field(default_factory=dict)
    command: tuple[str, ...] = ()
    function: str | Callable[..., Any] = ""
    timeout: float = 600
    retries: int = 2
    concurrency: int = 16
    requests_per_minute: float | None = None
    price: Price | None = None
    directory: str = "."
    span: Span | None = None

    @property
    def label(self) -> str:
        if self.kind == "model":
            return f"{self.provider}:{self.model}"
        if callable(self.function):
            return f"function {getattr(self.function, '__qualname__', type(self.function).__name__)}"
        return f"{self.kind} {self.function or ' '.join(self.command[:1])}".strip()

    @property
    def reply_cap(self) -> int | None:
        """A server that wants the cap under another name is given it in `extra_body`."""
        caps = (self.max_tokens, *map(self.extra_body.get, ("max_tokens", "max_completion_tokens")))
        return max((cap for cap in caps if isinstance(cap, int)), default=None)

    @property
    def free(self) -> bool:
        return self.kind == "stand-in" or self.provider == "local" or self.price == Price()

    @property
    def fingerprint(self) -> str:
        """Covers what shapes a reply, and not how fast or how long it may be."""
        return digest(canonical([self.label, self.base_url, self.temperature, self.extra_body, self.command]))

    @property
    def key_variable(self) -> str | None:
        """A provider's key goes only to that provider's own address."""
        if self.kind != "model":
            return None
        return self.api_key_env or (None if self.base_url else PROVIDERS[self.provider].key_variable)

    def cost_of(self, usage: Usage) -> float | None:
        """The provider's own figure wins."""
        if usage.cost is not None:
            return usage.cost
        metered = self.price and (self.price.input or self.price.output)
        if self.price and (usage.input_tokens or not metered):
            return self.price.of(usage)
        return 0.0 if self.free else None

    def resolved(self) -> "SeatSpec":
        """With each `${HANDLE}` replaced from the environment."""

        def value(handle: re.Match[str]) -> str:
            if found := os.environ.get(handle[1], "").strip():
                return found
            message = f"seat `{self.name}` needs the variable {handle[1]}, which is not set"
            raise error(Kind.NO_SEAT, message, self.span, f"export {handle[1]}=...")

        model, base_url, *command = (
            HANDLE.sub(value, text) for text in (self.model, self.base_url or "", *self.command)
        )
        return replace(self, model=model, base_url=base_url or None, command=tuple(command))


def from_address(address: str, name: str | None = None, span: Span | None = None) -> SeatSpec | None:
    """The seat that `provider:model` or `local` stands for."""
    provider, _, model = address.partition(":")
    model = model.strip() or (DEFAULT_LOCAL_MODEL if provider == "local" else "")
    if provider not in PROVIDERS or not model:
        return None
    return SeatSpec(name=name or address, kind="model", provider=provider, model=model, span=span)
