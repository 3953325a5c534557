"""What a seat gives up, or does otherwise, when its server refuses a request."""

from collections.abc import Set

from ..ir.codes import Kind
from ..ir.values import Json
from .failures import Refusal, dig
from .prompt import Concession
from .protocol import Notice
from .spec import ModelSpec

_SAMPLING = ("temperature", "top_p", "top_k")
SCHEMA_FIELDS = frozenset({"response_format", "json_schema", "output_config"})


def next_concession(spec: ModelSpec, sent: Json, refusal: Refusal, made: Set[Concession]) -> Concession | None:
    """Where none would help but the refusal names a setting of the seat's, its help is made to say so."""
    if refusal.status in (401, 403) and spec.api_key_command and not refusal.explained:
        return None if Concession.NEW_KEY in made else Concession.NEW_KEY
    # OpenRouter says that it has found no provider for the request.
    is_about_request = refusal.status in (400, 422, 501) or (refusal.status == 404 and spec.dialect.body_with_schema)
    if refusal.explained or not is_about_request:
        return None
    wanted = {
        Concession.OTHER_CAP: spec.max_tokens and "max_tokens" in sent and "max_completion_tokens" in refusal.words,
        Concession.NO_STREAM_OPTIONS: "stream_options" in refusal.words & sent.keys(),
        Concession.NO_SCHEMA: spec.schemas != "native" and _has_schema(sent),
    }
    if concession := next((one for one, may_help in wanted.items() if may_help and one not in made), None):
        return concession
    if named := [field for field in _SAMPLING if field in refusal.words and field in sent]:
        refusal.help = f"if this model does not take that `{named[0]}`, remove it from the seat"
    if _has_schema(sent):
        refusal.help += "; if it takes no reply schema, give the seat `schemas: prompt`"
    return None


def _has_schema(sent: Json) -> bool:
    formats = dig(sent, "response_format"), dig(sent, "text", "format"), dig(sent, "output_config", "format")
    return any(dig(one, "type") == "json_schema" for one in formats)


def schema_notice(spec: ModelSpec) -> Notice:
    message = f"seat `{spec.name}` refused a request with a reply schema, and answered when that was only in the prompt"
    return Notice(
        Kind.SEAT_DIFFERS.code, message, "replies are still checked; `schemas: prompt` saves the refused request"
    )


def cap_notice(spec: ModelSpec) -> Notice:
    message = f"seat `{spec.name}` sent a reply longer than its cap of {spec.reply_cap:,} tokens"
    help = "its server ignores the cap: set the field that it reads in `extra_body`, such as `max_completion_tokens`"
    return Notice(Kind.SEAT_DIFFERS.code, message, help)
