"""JSON for journals and for the sandbox, where it is most of the work. Nothing may depend on its exact bytes."""

import json

import orjson

from .values import Json


def encoded(value: object) -> bytes:
    try:
        return orjson.dumps(value, list)
    except TypeError:  # orjson takes no integer past 64 bits, and no half of a surrogate pair.
        return json.dumps(value, separators=(",", ":")).encode()


def decoded(text: bytes | bytearray | str) -> Json:
    """For what JavaScript wrote, whose numbers are all doubles."""
    try:
        return orjson.loads(text)
    except ValueError:
        return json.loads(text)
