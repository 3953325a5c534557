"""What the submitter and the workers of a Temporal cluster agree on. Nothing here needs the SDK."""

import base64
import zlib
from importlib.util import find_spec
from typing import NotRequired, TypedDict

from msgspec import Struct

from ..ir.budgets import LimitsJson
from ..ir.diagnostics import Kind
from ..ir.encoding import encoded
from ..ir.errors import error
from ..ir.limits import MB
from ..ir.values import Json
from ..ir.wording import how_to_install

WORKFLOW = "troth-row"
ACTIVITY = "troth-run-row"
SIGNAL = "journal"

# Temporal allows 2 MB a payload, and 50 MB, 51,200 events and 10,000 signals a history.
_PAYLOAD_BYTES = int(1.5 * MB)
CHUNK_BYTES = 1 * MB
HISTORY_BYTES = 40 * MB
HISTORY_SIGNALS = 9000


class Order(TypedDict):
    """One row, with all that a worker needs to run it but seats. `earlier_runs` hold the start of its journal."""

    target: str
    input: Json
    questions: list[str]
    data: dict[str, Json]
    script: Json
    documents: dict[str, str]
    paths: list[str]
    contracts: list[str]
    model: str | None
    limits: LimitsJson
    retry_unknown: bool
    earlier_runs: list[str]
    definitions: NotRequired[str]
    statements: NotRequired[list[str]]
    files: NotRequired[dict[str, str]]
    replies: NotRequired[dict[str, Json]]
    by: NotRequired[str | None]
    reuse: NotRequired[list[Json]]
    # Its limits are a share of what is left, and it can have more.
    is_share: NotRequired[bool]


def require_sdk() -> None:
    if not find_spec("temporalio"):
        help = how_to_install("temporal")
        raise error(Kind.USAGE, "Temporal's SDK is not installed", None, help)


class Address(Struct, frozen=True):
    server: str
    namespace: str = "default"
    queue: str = "troth"
    tls: bool = False

    @classmethod
    def parse(cls, text: str) -> "Address":
        scheme, _, rest = text.strip().rpartition("://")
        if scheme.lower() not in ("", "http", "grpc", "https", "grpcs"):
            help = "write HOST:PORT, or https://HOST:PORT for TLS"
            raise error(Kind.USAGE, f"Temporal cannot be reached over `{scheme}`", None, help)
        server, *names = [*filter(None, rest.split("/", 2))] or [""]
        return cls(server, **dict(zip(("namespace", "queue"), names, strict=False)), tls=scheme.lower().endswith("s"))


def pack(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data)).decode()


def unpack(text: str) -> bytes:
    return zlib.decompress(base64.b64decode(text))


def pack_order(order: Order) -> str:
    packed = pack(encoded(order))
    if len(packed) > _PAYLOAD_BYTES:
        message = (
            "this row's input, documents and reusable replies, compressed, are past the 1.5 MB that Temporal can carry"
        )
        raise error(Kind.TOO_LARGE, message, None, "run this row without --temporal")
    return packed
