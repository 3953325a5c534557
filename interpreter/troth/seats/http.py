"""A model behind an HTTP address."""

import json
from contextlib import suppress
from dataclasses import replace
from urllib.parse import SplitResult, urlsplit

import aiohttp

from ..ir.codes import Kind
from ..ir.errors import error
from ..ir.limits import REPLY_BYTES
from ..ir.values import Json, digest
from . import anthropic_messages, openai_chat, openai_responses
from .caching import Breakpoints, marker_for
from .failures import status_failure
from .privacy import proxy_for
from .prompt import Prompt
from .protocol import Reply, SeatError
from .providers import PROVIDERS
from .spec import ModelSpec
from .streams import assemble, too_long
from .wire import Marks, Wire

_WIRES: dict[str, Wire] = {"chat": openai_chat, "messages": anthropic_messages, "responses": openai_responses}


def open_session() -> aiohttp.ClientSession:
    """Seats set their own concurrency and deadlines. TLS trusts SSL_CERT_FILE and SSL_CERT_DIR."""
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(sock_connect=30),
        cookie_jar=aiohttp.DummyCookieJar(),
    )


class HttpSeat:
    def __init__(self, spec: ModelSpec, key: str | None, session: aiohttp.ClientSession) -> None:
        self._spec = spec
        self._provider = provider = PROVIDERS[spec.provider]
        self._key = key
        self._session = session
        self._url, self._host, self._proxy = _address(spec, spec.base_url or provider.base_url)
        self._marker = marker_for(spec)
        self._breakpoints = Breakpoints(spec.model)
        options = {provider.cap_field: spec.max_tokens or provider.max_tokens, "temperature": spec.temperature}
        self._options = {"model": spec.model, **provider.body} | {k: v for k, v in options.items() if v is not None}

    async def send(self, prompt: Prompt) -> Reply:
        self._refuse_overflow(prompt)
        wire = _WIRES[self._spec.wire_for(tools=bool(prompt.tools))]
        headers, data = self._request(wire, prompt)
        url = self._url._replace(path=self._url.path + wire.PATH).geturl()
        try:
            async with self._session.post(
                url, data=data, headers=headers, proxy=self._proxy, allow_redirects=False
            ) as response:
                streamed = response.status == 200 and response.content_type == "text/event-stream"
                content = b"" if streamed else await _read_capped(response)
                if response.status != 200:
                    raise status_failure(response.status, response.headers, content)
                try:
                    body = (
                        await assemble(response, wire.assembly(), prompt.on_text) if streamed else json.loads(content)
                    )
                    return wire.decode(body, bool(prompt.tools))
                except (ValueError, TypeError, AttributeError, LookupError, RecursionError):
                    raise _not_a_reply(content.decode(errors="replace").strip() or "a stream") from None
        except (aiohttp.ClientError, OSError) as fault:
            raise self._unreachable(fault) from None

    def _request(self, wire: Wire, prompt: Prompt) -> tuple[dict[str, str], bytes]:
        spec, provider, lines = self._spec, self._provider, prompt.request.lines
        headers = {"Content-Type": "application/json", "User-Agent": "troth"} | wire.headers(self._key)
        marks = Marks(self._marker, self._breakpoints.choose(lines) if self._marker and lines else set())
        if prompt.tools and (spec.base_url or not provider.schema_with_tools):
            prompt = replace(prompt, schema=None)  # Elsewhere it is refused, or keeps the model from calling a tool.
        respelt = openai_responses.respelt if wire is openai_responses else dict[str, Json]
        body = respelt(self._options) | wire.encode(provider, prompt, marks)
        if spec.streams(wanted=prompt.on_text is not None):
            body |= wire.STREAMING
        if lines:
            affinity = digest(f"{prompt.system}{lines[0]}")  # Stays the same as the list grows.
            if provider.cache_key_field:
                body[provider.cache_key_field] = affinity
            if provider.cache_key_header:
                headers[provider.cache_key_header] = affinity
        unretained = provider.unretained if spec.retention == "none" else {}
        for key, value in (*respelt(spec.extra_body).items(), *unretained.items()):
            if key == "tools" and prompt.tools and isinstance(value, list):
                value = body[key] + value
            body[key] = body[key] | value if isinstance(body.get(key), dict) and isinstance(value, dict) else value
        return headers, json.dumps(body).encode()

    def _refuse_overflow(self, prompt: Prompt) -> None:
        if (room := self._spec.room) and prompt.estimated_tokens > room:
            message = f"has room for {room:,} tokens, and this prompt is about {prompt.estimated_tokens:,}"
            raise SeatError(message, "raise the server's context and the seat's `context_tokens`, or send less")

    def _unreachable(self, fault: Exception) -> SeatError:
        if isinstance(fault, aiohttp.ClientSSLError):
            help = "point SSL_CERT_FILE at the certificate authority that signs it"
            return SeatError(f"could not verify {self._host}: {fault}", help)
        connected = not isinstance(fault, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError)
        # A proxy's refusal prints its address, which may hold a password.
        reason = f"HTTP {fault.status} {fault.message}" if isinstance(fault, aiohttp.ClientResponseError) else fault
        return SeatError(
            f"{'lost its connection to' if connected else 'could not reach'} {self._host}: {reason}",
            "check the seat's address, the server and any proxy",
            retry=True,
            reply=Reply(None) if connected else None,  # The provider may have billed it.
        )


def _not_a_reply(text: str) -> SeatError:
    message = f"answered with something that is not a model's reply: {text}"
    return SeatError(message, "check the seat's `provider` and `base_url`", reply=Reply(None))


def _address(spec: ModelSpec, base_url: str) -> tuple[SplitResult, str, str | None]:
    """The URL to which a wire adds its path, its host, and the proxy that the environment sets for it."""
    with suppress(ValueError):
        url = urlsplit(base_url)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and not url.username:
            proxy = None if spec.provider == "local" else proxy_for(url)
            path = url.path.rstrip("/").removesuffix(_WIRES[spec.wire_for(tools=False)].PATH)
            return url._replace(path=path), url.netloc, proxy
    help = "write it like http://127.0.0.1:8000/v1, and name any key with `api_key_env`"
    raise error(Kind.NO_SEAT, f"the `base_url` of seat `{spec.name}` is not a plain HTTP address", spec.span, help)


async def _read_capped(response: aiohttp.ClientResponse) -> bytes:
    content = bytearray()
    while chunk := await response.content.readany():
        content += chunk
        if len(content) > REPLY_BYTES:
            raise too_long()
    return bytes(content)
