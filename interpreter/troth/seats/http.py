"""A model behind an HTTP address."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from urllib.parse import SplitResult, quote, urlsplit

from ..ir.codes import Kind
from ..ir.errors import error
from ..ir.values import Json, digest
from . import anthropic_messages, openai_chat, openai_responses
from .caching import Breakpoints, marker_for
from .concessions import SCHEMA_FIELDS, cap_notice, next_concession, schema_notice
from .connections import Connections, Response
from .failures import Refusal, status_failure
from .keys import Key
from .prompt import Concession, Prompt
from .protocol import Reply, SeatError
from .providers import PROVIDERS
from .proxies import proxy_for, through
from .spec import ModelSpec
from .streams import Stream
from .wire import Marks, Wire

_WIRES: dict[str, Wire] = {"chat": openai_chat, "messages": anthropic_messages, "responses": openai_responses}
_KEPT = "%/:@=&?+,;"


class HttpSeat:
    """A concession that has led to a reply is made from then on.

    Any refusal may be a passing one, so the schema is given up for good only if it was named, or the second time.
    """

    def __init__(self, spec: ModelSpec, key: Key, connections: Connections) -> None:
        self._spec = spec
        self._key = key
        self._connections = connections
        self._url, self._proxy = _address(spec, spec.base_url or PROVIDERS[spec.provider].base_url)
        self._marker = marker_for(spec)
        self._breakpoints = Breakpoints(spec.model)
        self._conceded = frozenset[Concession]()
        self._not_to_keep = {Concession.NEW_KEY, Concession.NO_SCHEMA}

    async def send(self, prompt: Prompt) -> Reply:
        self._refuse_overflow(prompt)
        spec, key, conceded = self._spec, await self._key.current(), self._conceded | prompt.concessions
        wire = _WIRES[spec.wire_for(tools=bool(prompt.tools))]
        headers, body = self._request(wire, prompt, conceded)
        try:
            reply = await self._post(wire, headers | wire.headers(key), body, prompt)
        except Refusal as refusal:
            refusal.concession = next_concession(spec, body, refusal, conceded)
            if refusal.concession is Concession.NEW_KEY:
                self._key.refused(key)
            if refusal.words & SCHEMA_FIELDS:
                self._not_to_keep.discard(Concession.NO_SCHEMA)
            raise
        except SeatError as failure:
            if failure.kind is Kind.CUT_OFF and prompt.schema and spec.dialect.schemas.shortens:
                failure.help += "; a small model may end its JSON only with `schemas: closed`"
            raise
        self._conceded |= conceded - self._not_to_keep
        self._not_to_keep -= conceded & {Concession.NO_SCHEMA}
        notices = [schema_notice(spec)] if Concession.NO_SCHEMA in conceded and prompt.schema else []
        if spec.provider == "openai" and spec.reply_cap and reply.usage.output_tokens > spec.reply_cap:
            notices.append(cap_notice(spec))
        return replace(reply, notices=tuple(notices)) if notices else reply

    async def _post(self, wire: Wire, headers: dict[str, str], body: Json, prompt: Prompt) -> Reply:
        url, stream = self._url._replace(path=self._url.path + wire.PATH), Stream(wire.assembly(), prompt.on_text)
        response = Response(stream.take)
        await self._connections.post(url, headers, json.dumps(body).encode(), self._proxy, response)
        if response.status != 200:
            raise status_failure(response.status, response.headers, bytes(response.content), through(self._proxy))
        try:
            whole = stream.body(response.broken) if response.is_stream else json.loads(response.content)
            return wire.decode(whole, bool(prompt.tools))
        except (ValueError, TypeError, AttributeError, LookupError, RecursionError):
            raise _not_a_reply(response.content.decode(errors="replace").strip() or "a stream", self._proxy) from None

    def _request(self, wire: Wire, prompt: Prompt, conceded: frozenset[Concession]) -> tuple[dict[str, str], Json]:
        spec, dialect, lines = self._spec, self._spec.dialect, prompt.request.lines
        headers = {"Content-Type": "application/json"}
        marks = Marks(self._marker, self._breakpoints.choose(lines) if self._marker and lines else set())
        # Beside tools, most servers refuse a schema, or let it keep the model from calling one.
        hinders = prompt.tools and (spec.is_elsewhere or not dialect.schema_with_tools)
        if hinders or spec.schemas == "prompt" or Concession.NO_SCHEMA in conceded:
            prompt = replace(prompt, schema=None)
        cap_field = "max_completion_tokens" if Concession.OTHER_CAP in conceded else dialect.cap_field
        options = {
            "model": spec.model,
            cap_field: spec.max_tokens or dialect.max_tokens,
            "temperature": spec.temperature,
        }
        respelt = openai_responses.respelt if wire is openai_responses else dict[str, Json]
        body = _merged(dialect.body, respelt(options)) | wire.encode(dialect, prompt, marks)
        if spec.streams(wanted=prompt.on_text is not None):
            body |= {"stream": True} if Concession.NO_STREAM_OPTIONS in conceded else wire.STREAMING
        if lines and (dialect.cache_key_field or dialect.cache_key_header):
            affinity = digest(f"{prompt.system}{lines[0]}")  # Stays the same as the list grows.
            if dialect.cache_key_field:
                body[dialect.cache_key_field] = affinity
            if dialect.cache_key_header:
                headers[dialect.cache_key_header] = affinity
        extra = respelt(spec.extra_body)
        if prompt.tools and isinstance(extra.get("tools"), list):
            extra["tools"] = body["tools"] + extra["tools"]
        body = _merged(body, extra)
        if spec.retention == "none" and (dialect.unretained or "store" in body or wire is openai_responses):
            body = _merged(body, PROVIDERS[spec.provider].unretained)
        return headers, body

    def _refuse_overflow(self, prompt: Prompt) -> None:
        if (room := self._spec.room) and prompt.estimated_tokens > room:
            message = f"has room for {room:,} tokens, and this prompt is about {prompt.estimated_tokens:,}"
            raise SeatError(message, "raise the server's context and the seat's `context_tokens`, or send less")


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
    return SeatError(message, "check the seat's `provider` and `base_url`", reply=Reply(None))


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
