"""JSON for journals, the sandbox and the wire, where it is most of the work. Nothing may depend on its exact bytes."""

import json

import msgspec

from .values import Json

_encode, _decode = msgspec.json.Encoder().encode, msgspec.json.Decoder().decode


def encoded(value: object) -> bytes:
    try:
        return _encode(value)
    except UnicodeError:  # msgspec takes no half of a surrogate pair.
        return json.dumps(value, separators=(",", ":"), default=_plain).encode()


def _plain(value: object) -> Json:
    return json.loads(bytes(value)) if isinstance(value, msgspec.Raw) else msgspec.to_builtins(value)


def decoded(text: bytes | bytearray | str) -> Json:
    try:
        return _decode(text)
    except (ValueError, msgspec.DecodeError):
        return json.loads(text)
