"""Keys: where a seat gets one, and keeping them out of all that is stored or shown."""

import asyncio
import os
import re
from collections.abc import Iterable

from ..ir.asks import Content
from ..ir.diagnostics import Kind
from ..ir.errors import error
from ..ir.values import Json
from .protocol import Prompt, SeatError
from .spec import CommandSpec, McpSpec, ModelSpec

# Anything shorter is a placeholder such as `none`, and may well be a word of a reply.
_SHORTEST_KEY, _SHORTEST_IN_ERRORS = 8, 4
_SECRET_NAME = re.compile(r"(?<![a-z])((API)?KEY|TOKEN|SECRET|PASS(W(OR)?D)?|PAT|CREDENTIALS?|AUTH)(?![a-z])", re.I)
_COMMAND_SECONDS = 60


class Secrets:
    """Providers and commands sometimes echo a key, or their arguments."""

    def __init__(self) -> None:
        self._keys: list[str] = []
        self._handles: dict[str, str] = {}

    @property
    def knows_keys(self) -> bool:
        return bool(self._keys)

    def learn(self, *keys: str) -> None:
        spellings = {*keys, *(key.replace("/", "\\/") for key in keys), *self._keys}  # As some JSON writers spell it.
        self._keys = sorted((key for key in spellings if len(key) >= _SHORTEST_KEY), key=len, reverse=True)

    def learn_variables(self, names: Iterable[str | None]) -> None:
        self.learn(*(_value_of(name) for name in names if name))

    def learn_handles(self, names: Iterable[str]) -> None:
        """One that is not named like a secret may be a folder, say, which a good reply has every right to mention."""
        for name in names:
            if len(_value_of(name)) >= _SHORTEST_IN_ERRORS:
                self._handles[_value_of(name)] = f"${{{name}}}"
            if _SECRET_NAME.search(name):
                self.learn(_value_of(name))

    def redacted(self, value: Json) -> Json:
        if isinstance(value, str):
            for key in self._keys:
                value = value.replace(key, "[key]")
        elif self._keys and isinstance(value, list):
            return list(map(self.redacted, value))
        elif self._keys and isinstance(value, dict):
            return {self.redacted(key): self.redacted(item) for key, item in value.items()}
        return value

    def redacted_error(self, text: str) -> str:
        text = str(self.redacted(text))
        for value in sorted(self._handles, key=len, reverse=True):
            text = text.replace(value, self._handles[value])
        return text

    def unsettled_end(self, text: str) -> int:
        """The length of the end of a text that may be the start of a key."""
        starts = (key[:length] for key in self._keys for length in range(1, min(len(key), len(text) + 1)))
        return max((len(start) for start in starts if text.endswith(start)), default=0)


class Key:
    """A model's key. One that a command prints is asked for again when the provider has refused it."""

    def __init__(self, spec: ModelSpec, secrets: Secrets) -> None:
        self.value = key_of(spec)
        self._spec = spec
        self._secrets = secrets
        self._stale = bool(spec.api_key_command)
        self._renewing = asyncio.Lock()
        if spec.api_key_command:
            from .command import CommandSeat

            command = tuple(spec.api_key_command)
            self._command = CommandSeat(
                CommandSpec(name=spec.name, command=command, directory=spec.directory, span=spec.span)
            )

    def refused(self, value: str | None) -> None:
        self._stale |= value == self.value

    async def current(self) -> str | None:
        if self._stale:
            async with self._renewing:
                if self._stale:
                    self.value, self._stale = await self._printed(), False
        return self.value

    async def _printed(self) -> str:
        help = "run the seat's `api_key_command` by hand: it must print the key and nothing else"
        try:
            reply = await self._command.send(Prompt.of(Content("")), _COMMAND_SECONDS)
        except (SeatError, TimeoutError) as fault:
            if isinstance(fault, SeatError):
                self._secrets.learn(*str(fault.reply.content or "").split())
            raise SeatError(f"got no key: its command {str(fault) or 'did not end in time'}", help) from None
        key = str(reply.content)
        self._secrets.learn(*key.split(), key)
        if not _is_key(key):
            raise SeatError("got no key: its command printed more than one line, or a character that no key has", help)
        return key


def key_of(spec: ModelSpec | McpSpec) -> str | None:
    if not (variable := spec.key_variable):
        return None
    if not _is_key(key := _value_of(variable)):
        fault = "holds a character that no key has" if key else "is not set"
        raise error(
            Kind.NO_SEAT, f"seat `{spec.name}` needs a key, and {variable} {fault}", spec.span, f"export {variable}=..."
        )
    return key


def _value_of(variable: str) -> str:
    return os.environ.get(variable, "").strip()


def _is_key(text: str) -> bool:
    return bool(text) and text.isascii() and text.isprintable()
