"""A model behind an HTTP address."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping, Sequence, Set
from contextlib import suppress
from functools import lru_cache, partial
from urllib.parse import SplitResult, quote, urlsplit

from msgspec.structs import replace

from ..ir.diagnostics import Kind
from ..ir.encoding import decoded, encoded
from ..ir.errors import error
from ..ir.limits import REPLY_BYTES
from ..ir.values import Json, digest
from . import anthropic_messages, openai_chat, openai_responses
from .connections import Connections, Endpoint, Response, too_long
from .failures import Refusal, dig, status_failure
from .keys import Key
from .native_schema import plain_tool
from .protocol import Fallback, Notice, Prompt, Reply, SeatError
from .providers import MARKED_GPT, PROVIDERS
from .proxies import proxy_for, through
from .spec import ModelSpec
from .wire import Marks, Wire

_WIRES: dict[str, Wire] = {"chat": openai_chat, "messages": anthropic_messages, "responses": openai_responses}
_KEPT = "%/:@=&?+,;"
_REMEMBERED = 256
# Claude takes four marks, and each finds an entry that ends on one of the last so many blocks.
_LOOKBACK = 20
# GPT takes 80 marks, and each finds only an entry that ends exactly there.
_EXACT_MARKS = 64
_CAP_FIELDS = frozenset({"max_tokens", "max_completion_tokens", "max_output_tokens"})
_CONTEXT = re.compile(r"(?:context (?:length|window|size)|tokens. must be|Request too large.*Limit)\D{0,20}(\d{3,9})")
_NAMES_CAP = re.compile(r"max_?(?:new|output|completion)?_?tokens", re.IGNORECASE)
_SAMPLING = ("temperature", "top_p", "top_k")
SCHEMA_FIELDS = frozenset({"response_format", "json_schema", "output_config"})
# Each few characters of a reply come in an envelope of their own.
_STREAM_BYTES = 16 * REPLY_BYTES


class HttpSeat:
    """A fallback that has led to a reply is used from then on.

    Any refusal may be a passing one, so the schema is given up for good only if it was named, or the second time.
    """

    def __init__(self, spec: ModelSpec, key: Key, connections: Connections) -> None:
        self._spec = spec
        self._key = key
        url, self._proxy = _address(spec, spec.base_url or PROVIDERS[spec.provider].base_url)
        # By whether tools are offered.
        self._wires = [
            (wire, Endpoint(connections, url._replace(path=url.path + wire.PATH), self._proxy))
            for wire in (_WIRES[spec.wire_for(tools=tools)] for tools in (False, True))
        ]
        self._own_fields = lru_cache(maxsize=16)(partial(_own_fields, spec))
        self._marker = marker_for(spec)
        self._breakpoints = Breakpoints(spec.model)
        self._adopted = frozenset[Fallback]()
        self._not_to_keep = {Fallback.NEW_KEY, Fallback.NO_SCHEMA, Fallback.LOWER_CAP}
        # The model's own limits on a reply, and on that with its prompt, as far as they are known.
        self._longest_reply: int | None = None
        self._context = spec.context_tokens

    async def send(self, prompt: Prompt, seconds: float) -> Reply:
        spec, key, adopted = self._spec, await self._key.current(), self._adopted | prompt.fallbacks
        if spec.room and prompt.estimated_tokens > spec.room:
            message = f"has room for {spec.room:,} tokens, and this prompt is about {prompt.estimated_tokens:,}"
            failure = SeatError(message, "raise the server's context and the seat's `context_tokens`, or send less")
            failure.is_too_long = True
            raise failure
        wire, endpoint = self._wires[bool(prompt.tools)]
        # Once for the samples of a fan-out. Cache marks depend on what was sent before, so those are never alike.
        cap = prompt.cap and self._fitted(prompt.cap, prompt)
        if self._marker or (self, adopted, cap) not in prompt.encodings:
            prompt.encodings[self, adopted, cap] = self._request(wire, prompt, adopted, cap)
        headers, body, data = prompt.encodings[self, adopted, cap]
        response = Response(partial(Stream, wire, prompt.on_text))
        try:
            await endpoint.post(headers + wire.headers(key), data, response, seconds)
            reply = self._reply(wire, response, replace(prompt, cap=cap or spec.reply_cap))
        except Refusal as refusal:
            refusal.needs_higher_cap = refusal.status in (400, 422) and any(map(_NAMES_CAP.fullmatch, refusal.words))
            is_too_high = cap and Fallback.LOWER_CAP not in adopted and self._learn_limit(refusal, cap, prompt)
            refusal.fallback = Fallback.LOWER_CAP if is_too_high else next_fallback(spec, body, refusal, adopted)
            if refusal.fallback is Fallback.NEW_KEY:
                self._key.refused(key)
            if refusal.words & SCHEMA_FIELDS:
                self._not_to_keep.discard(Fallback.NO_SCHEMA)
            raise
        except SeatError as failure:
            failure.retry &= response.headers.get("x-should-retry") != "false"  # Even if the body then broke off.
            if failure.needs_higher_cap and cap and not (spec.reply_cap or spec.dialect.max_tokens):
                failure.help = f"under a limit, a reply has a cap of {cap:,} tokens: set the seat's `max_tokens` higher"
                failure.outage = True  # With no limit, it would have been an answer.
            if failure.kind is Kind.CUT_OFF and prompt.schema and spec.dialect.schemas.shortens:
                failure.help += "; a small model may end its JSON only with `schemas: closed`"
            raise
        if adopted:
            self._adopted |= adopted - self._not_to_keep
            self._not_to_keep -= adopted & {Fallback.NO_SCHEMA}
        notices = [schema_notice(spec)] if prompt.schema and Fallback.NO_SCHEMA in adopted else []
        if (cap := cap or spec.reply_cap) and spec.provider == "openai" and reply.usage.output_tokens > cap:
            notices.append(cap_notice(spec))
        return replace(reply, notices=tuple(notices)) if notices else reply

    def _fitted(self, cap: int, prompt: Prompt) -> int:
        """The seat's own cap is the user's word. The prompt is estimated on the high side, so some room stays."""
        if self._spec.reply_cap:
            return cap
        room = self._context and max(self._context - prompt.estimated_tokens, self._context // 16)
        return min(filter(None, (cap, self._longest_reply, room)))

    def _learn_limit(self, refusal: Refusal, cap: int, prompt: Prompt) -> bool:
        """Whether a refusal states a limit of the model's that the budget's cap was past."""
        said = re.sub(r"(?<=\d),(?=\d{3})", "", str(refusal))
        if refusal.status in (400, 413, 422, 429) and (context := _CONTEXT.search(said)):
            self._context = int(context[1])
        elif refusal.needs_higher_cap:
            stated = (int(number) for number in re.findall(r"\b\d{3,8}\b", said.partition(":")[2]))
            # An odd one is a bound that it may not reach.
            self._longest_reply = max((one - one % 2 for one in stated if one < cap), default=self._longest_reply)
            if not self._spec.reply_cap:
                refusal.help = (
                    f"the budget sent a cap of {cap:,} tokens: set the seat's `max_tokens` to one that it takes"
                )
        return self._fitted(cap, prompt) < cap

    def _reply(self, wire: Wire, response: Response["Stream"], prompt: Prompt) -> Reply:
        if response.status != 200:
            raise status_failure(response.status, response.headers, bytes(response.content), through(self._proxy))
        try:
            return wire.decode(
                response.stream.body(response.broken) if response.stream else decoded(response.content), prompt
            )
        except (ValueError, TypeError, AttributeError, LookupError, RecursionError):
            raise _not_a_reply(response.content.decode(errors="replace").strip() or "a stream", self._proxy) from None

    def _request(
        self, wire: Wire, prompt: Prompt, adopted: frozenset[Fallback], cap: int | None
    ) -> tuple[list[str], Json, bytes]:
        """Its headers, its body, and that as it is sent."""
        spec, dialect, lines = self._spec, self._spec.dialect, prompt.request.lines
        headers = ["Content-Type: application/json", "Expect:"]
        marks = Marks(self._marker, self._breakpoints.choose(lines) if self._marker and lines else set())
        # Beside tools, most servers refuse a schema, or let it keep the model from calling one.
        hinders = prompt.tools and (spec.is_elsewhere or not dialect.schema_with_tools)
        if prompt.schema is not None and (hinders or spec.schemas == "prompt" or Fallback.NO_SCHEMA in adopted):
            prompt = replace(prompt, schema=None)
        if prompt.tools:
            prompt = replace(prompt, tools=tuple(map(plain_tool, prompt.tools)))
        options, extra = self._own_fields(wire, adopted, cap)
        body = options | wire.encode(dialect, prompt, marks)
        if spec.streams(wanted=prompt.on_text is not None):
            body |= {"stream": True} if Fallback.NO_STREAM_OPTIONS in adopted else wire.STREAMING
        if lines and (dialect.cache_key_field or dialect.cache_key_header):
            affinity = digest(f"{prompt.system}{lines[0]}")  # Stays the same as the list grows.
            if dialect.cache_key_field:
                body[dialect.cache_key_field] = affinity
            if dialect.cache_key_header:
                headers.append(f"{dialect.cache_key_header}: {affinity}")
        if prompt.tools and isinstance(extra.get("tools"), list):
            extra = extra | {"tools": body["tools"] + extra["tools"]}
        body = _merged(body, extra) if extra else body
        if spec.retention == "none" and (dialect.unretained or "store" in body or wire is openai_responses):
            body = _merged(body, PROVIDERS[spec.provider].unretained)
        return headers, body, encoded(body)


def _own_fields(
    spec: ModelSpec, wire: Wire, adopted: frozenset[Fallback], cap: int | None
) -> tuple[dict[str, Json], dict[str, Json]]:
    """Those of a body that are the same for every prompt: what a prompt's are laid over, and what is laid over them."""
    dialect = spec.dialect
    cap_field = "max_completion_tokens" if Fallback.OTHER_CAP in adopted else dialect.cap_field
    own_caps = {name: cap for name in _CAP_FIELDS if cap and spec.extra_body.get(name)}
    usual = spec.max_tokens or dialect.max_tokens
    usual = cap if cap and (usual or not own_caps) else usual
    options = {"model": spec.model, cap_field: usual, "temperature": spec.temperature}
    respelt = openai_responses.respelt if wire is openai_responses else dict[str, Json]
    return _merged(dialect.body, respelt(options)), respelt(
        {**spec.extra_body, **own_caps} | ({cap_field: cap} if cap and not own_caps else {})
    )


def _merged(body: Mapping[str, Json], changes: Mapping[str, Json]) -> dict[str, Json]:
    """As in a JSON merge patch: objects are merged, and null removes a field."""
    merged = dict(body)
    for key, value in changes.items():
        if value is None:
            merged.pop(key, None)
        else:
            is_both = isinstance(merged.get(key), dict) and isinstance(value, dict)
            merged[key] = _merged(merged[key], value) if is_both else value
    return merged


def _not_a_reply(text: str, proxy: str | None) -> SeatError:
    message = f"answered{through(proxy)} with something that is not a model's reply: {text}"
    return SeatError(message, "check the seat's `provider` and `base_url`", reply=Reply(None), outage=True)


def _address(spec: ModelSpec, base_url: str) -> tuple[SplitResult, str | None]:
    """The URL to which a wire adds its path, and the proxy that the environment sets for it."""
    with suppress(ValueError):
        url = urlsplit(base_url)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and not url.username:
            proxy = proxy_for(url, spec.span)
            path = url.path.rstrip("/").removesuffix(_WIRES[spec.wire_for(tools=False)].PATH)
            return url._replace(path=quote(path, _KEPT), query=quote(url.query, _KEPT)), proxy
    help = "write it like http://127.0.0.1:8000/v1, and name any key with `api_key_env`"
    raise error(Kind.NO_SEAT, f"the `base_url` of seat `{spec.name}` is not a plain HTTP address", spec.span, help)


def marker_for(spec: ModelSpec) -> Mapping[str, Json] | None:
    provider = spec.dialect
    marker = provider.cache_marker
    if not marker or spec.cache == "off" or not re.match(provider.cache_marker_models, spec.model):
        return None
    if spec.cache == "1h" and "cache_control" in marker:
        return {"cache_control": marker["cache_control"] | {"ttl": "1h"}}
    return marker


class Breakpoints:
    """A provider matches a prefix only where an earlier request marked one."""

    def __init__(self, model: str) -> None:
        self._exact = bool(re.match(MARKED_GPT, model.rpartition("/")[2]))
        self._sent: dict[bytes, None] = {}

    def choose(self, lines: Sequence[str]) -> set[int]:
        """Counts of leading records. Round numbers stay put as the list grows, so another process finds them too."""
        count, earlier = len(lines), self._longest_sent(lines)
        if self._exact:
            stride = _power_of_two(count // _EXACT_MARKS * 2)
            return {count, earlier, *range(0, count, stride)} - {0}
        stride = _power_of_two(count // 4)
        round_ = count // stride * stride
        return {mark for mark in (count, earlier or count - _LOOKBACK, round_, round_ - stride) if mark > 0}

    def _longest_sent(self, lines: Sequence[str]) -> int:
        running, earlier = hashlib.sha256(), 0
        for count, line in enumerate(lines, 1):
            running.update(line.encode(errors="replace"))
            if count < len(lines) and running.digest() in self._sent:
                earlier = count
        self._sent[running.digest()] = None
        if len(self._sent) > _REMEMBERED:
            del self._sent[next(iter(self._sent))]
        return earlier


def _power_of_two(most: int) -> int:
    return 1 << max(most.bit_length() - 1, 0)


def next_fallback(spec: ModelSpec, sent: Json, refusal: Refusal, made: Set[Fallback]) -> Fallback | None:
    """Where none would help but the refusal names a setting of the seat's, its help is made to say so."""
    if refusal.status in (401, 403) and spec.api_key_command and not refusal.explained:
        return None if Fallback.NEW_KEY in made else Fallback.NEW_KEY
    # OpenRouter says that it has found no provider for the request.
    is_about_request = refusal.status in (400, 422, 501) or (refusal.status == 404 and spec.dialect.body_with_schema)
    if refusal.explained or not is_about_request:
        return None
    wanted = {
        Fallback.OTHER_CAP: spec.dialect.wire == "chat"
        and "max_tokens" in sent
        and "max_completion_tokens" in refusal.words,
        Fallback.NO_STREAM_OPTIONS: "stream_options" in refusal.words & sent.keys(),
        Fallback.NO_SCHEMA: spec.schemas != "native" and _has_schema(sent),
    }
    if fallback := next((one for one, may_help in wanted.items() if may_help and one not in made), None):
        return fallback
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
    message = f"seat `{spec.name}` sent a reply longer than its cap"
    help = "its server ignores the cap: set the field that it reads in `extra_body`, such as `max_completion_tokens`"
    return Notice(Kind.SEAT_DIFFERS.code, message, help)


class Stream:
    def __init__(self, wire: Wire, on_text: Callable[[str], None] | None) -> None:
        self._assembly = wire.assembly()
        self._on_text = on_text
        self._said: list[str] = []
        self._unread = bytearray()
        self._data = bytearray()
        self._received = 0
        self._ended: str | None = None
        self._said_done = False

    def take(self, chunk: bytes) -> bool:
        """Whether there is nothing more to hear."""
        self._unread += chunk
        self._received += len(chunk)
        if self._received > _STREAM_BYTES or len(self._unread) + len(self._data) > REPLY_BYTES:
            raise too_long()
        if b"\n" in chunk:
            *lines, self._unread = self._unread.split(b"\n")
            for line in lines:
                if line.startswith(b"data:"):
                    self._data += line[5:].strip() + b"\n"
                elif self._data and not line.strip():
                    self._take_event(bytes(self._data[:-1]))
                    self._data.clear()
        return self._ended is not None

    def body(self, broken: str | None) -> Json:
        """What the events add up to. A stream that breaks once the reply is whole has lost only its usage."""
        if not broken:
            self.take(b"\n\n")
        if not self._assembly.is_complete(said_done=self._said_done):
            reason = self._ended or broken or "the server closed it"
            message, reply = f"broke off its stream before the reply was whole: {reason}", Reply("".join(self._said))
            raise SeatError(message, "try again, or check any proxy on the way", retry=True, reply=reply)
        if sum(map(len, self._said)) > REPLY_BYTES:
            raise too_long()
        return self._assembly.body()

    def _take_event(self, data: bytes) -> None:
        if self._ended or not data.strip():
            return
        if data.startswith(b"[DONE]"):
            self._ended, self._said_done = "the server closed it", True
            return
        try:
            text = self._assembly.take(json.loads(data))
        except (ValueError, TypeError, AttributeError, LookupError, RecursionError):
            self._ended, text = "an event could not be read", ""
        if text:
            self._said.append(text)
            if self._on_text:
                self._on_text(text)
