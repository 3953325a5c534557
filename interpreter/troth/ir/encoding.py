"""JSON for journals, the sandbox and the wire, where it is most of the work. Nothing may depend on its exact bytes."""

import hashlib
import json

import msgspec

from .values import Json, canonical, digest

_encode, _decode = msgspec.json.Encoder().encode, msgspec.json.Decoder().decode
_encode_sorted = msgspec.json.Encoder(order="sorted").encode


def encoded(value: object) -> bytes:
    try:
        return _encode(value)
    except UnicodeError:  # msgspec takes no half of a surrogate pair.
        return json.dumps(value, separators=(",", ":"), default=_plain).encode()


def fingerprint(value: Json) -> str:
    """The same for equal values, in whatever order their keys are. Batches store it, and a test pins it."""
    try:
        return hashlib.sha256(_encode_sorted(value)).hexdigest()[:24]
    except UnicodeError:
        return digest(canonical(value))


def _plain(value: object) -> Json:
    return json.loads(bytes(value)) if isinstance(value, msgspec.Raw) else msgspec.to_builtins(value)


def decoded(text: bytes | bytearray | str) -> Json:
    try:
        return _decode(text)
    except (ValueError, msgspec.DecodeError):
        return json.loads(text)
