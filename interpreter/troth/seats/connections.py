"""Posting over connections that are kept open. Seats set their own concurrency and deadlines."""

import asyncio
import math
import os
import re
import ssl
from collections.abc import Callable
from typing import Generic, Protocol, TypeVar
from urllib.parse import SplitResult, unquote, urlsplit

import pycurl
from msgspec import Struct, field

from ..ir.errors import shortage
from ..ir.limits import MB, REPLY_BYTES
from .protocol import Reply, SeatError
from .proxies import through
from .transfers import Transfers

_IDLE_CONNECTIONS, _IDLE_SECONDS, _CONNECT_SECONDS = 1024, 15, 30
_LONGEST_SECONDS = 2_000_000  # In milliseconds, that is near the most that libcurl takes.
_EVERY_REQUEST = {
    pycurl.NOSIGNAL: 1,
    pycurl.HTTP_VERSION: pycurl.CURL_HTTP_VERSION_1_1,
    pycurl.ACCEPT_ENCODING: "",
    pycurl.USERAGENT: "troth",
    pycurl.UPLOAD_BUFFERSIZE: 16_384,  # The least. Each call in flight has one.
    pycurl.NOPROXY: "",  # troth has chosen the route.
    pycurl.CONNECTTIMEOUT: _CONNECT_SECONDS,
    pycurl.MAXAGE_CONN: _IDLE_SECONDS,
    pycurl.TCP_KEEPALIVE: 1,  # A router may drop a connection that is silent while a model thinks.
}
# A request that has been answered serves again, and meanwhile keeps what it sent and got.
_IDLE_REQUESTS, _SMALL_EXCHANGE = 64, 65_536
_LAST_STATUS = re.compile(rb"(?s:.*\n)?(HTTP/[\d.]+ +(\d{3}))")
_EVENT_STREAM = re.compile(rb"\ncontent-type:\s*text/event-stream", re.IGNORECASE)
_BUNDLE_BYTES = 100_000
_UNTRUSTED = (pycurl.E_PEER_FAILED_VERIFICATION, pycurl.E_SSL_CACERT_BADFILE)


class Listener(Protocol):
    def take(self, chunk: bytes) -> bool:
        """Whether it has heard enough."""


L = TypeVar("L", bound=Listener)


class Response(Struct, Generic[L]):
    """A stream of events has no `content`, but goes to a new `listener`. `broken` says why it ended early."""

    listener: Callable[[], L]
    status: int = 0
    head: bytearray = field(default_factory=bytearray)
    content: bytearray = field(default_factory=bytearray)
    stream: L | None = None
    broken: str | None = None
    refusal: SeatError | None = None
    was_asked_for: bool = False
    transfer: asyncio.Future[None] | None = None

    @property
    def headers(self) -> dict[str, str]:
        lines = (line.partition(":") for line in self.head.decode("latin-1").split("\n")[1:])
        return {name.strip().lower(): value.strip() for name, _, value in lines}

    def allow_sending(self, *addresses: object) -> int:
        """libcurl would send a request again, unseen, if its connection died. That may be paid for twice."""
        again, self.was_asked_for = self.was_asked_for, True
        return pycurl.PREREQFUNC_ABORT if again else pycurl.PREREQFUNC_OK

    def read_head(self) -> None:
        """A proxy's may come first."""
        if found := _LAST_STATUS.match(self.head):
            self.status, self.head = int(found[2]), self.head[found.start(1) :]
            if self.status == 200 and _EVENT_STREAM.search(self.head):
                self.stream = self.stream or self.listener()

    def take(self, chunk: bytes) -> int:
        """The count of bytes that it has taken. Any other ends the transfer."""
        if not self.status:
            self.read_head()
        try:
            if not self.stream:
                self.content += chunk
                if len(self.content) > REPLY_BYTES:
                    raise too_long()
            elif self.stream.take(chunk):
                # A stream's last bytes come with its last event, as a rule. If they do, the connection serves again.
                asyncio.get_running_loop().call_later(0, self._end)
        except SeatError as refusal:
            self.refusal = refusal
            return 0
        return len(chunk)

    def _end(self) -> None:
        if self.transfer and not self.transfer.done():
            self.transfer.set_result(None)


class Connections:
    def __init__(self) -> None:
        self.transfers = Transfers(_IDLE_CONNECTIONS)
        self.options = _EVERY_REQUEST | _authorities()

    async def aclose(self) -> None:
        self.transfers.close()


class Endpoint:
    """One address, and the way to it. Redirects are not followed."""

    def __init__(self, connections: Connections, url: SplitResult, proxy: str | None) -> None:
        self._transfers = connections.transfers
        self._options = connections.options | {pycurl.URL: url.geturl().encode()} | _through(proxy)
        self._host = url.netloc
        self._proxy = proxy
        self._idle: list[pycurl.Curl] = []

    async def post(self, headers: list[str], body: bytes, response: Response[L], seconds: float) -> None:
        """Fills the response."""
        request = self._idle.pop() if self._idle else self._new_request()
        request.setopt(pycurl.TIMEOUT_MS, math.ceil(min(max(seconds, 0.001), _LONGEST_SECONDS) * 1000))
        request.setopt(pycurl.HTTPHEADER, headers)
        request.setopt(pycurl.POSTFIELDS, body)
        request.setopt(pycurl.PREREQFUNCTION, response.allow_sending)
        request.setopt(pycurl.HEADERFUNCTION, response.head.extend)
        request.setopt(pycurl.WRITEFUNCTION, response.take)
        response.transfer = self._transfers.start(request)
        try:
            await response.transfer
            is_small = not response.stream and len(body) + len(response.content) < _SMALL_EXCHANGE
            if is_small and len(self._idle) < _IDLE_REQUESTS:
                self._idle.append(request)
        except pycurl.error as fault:
            if fault.args[0] == pycurl.E_OPERATION_TIMEDOUT and (response.was_asked_for or seconds <= _CONNECT_SECONDS):
                raise TimeoutError from None
            response.read_head()
            # Some servers end a reply by hanging up, without the farewell that TLS asks for.
            has_length = response.headers.keys() & {"content-length", "transfer-encoding"}
            is_over = fault.args[0] == pycurl.E_RECV_ERROR and response.content and not has_length
            if response.refusal or not (response.stream or is_over):
                route, sent = self._host + through(self._proxy), response.was_asked_for
                raise response.refusal or _failure(fault, request, route, self._proxy, sent=sent) from None
            response.broken = str(fault.args[-1])
        finally:
            response.transfer = None
            self._transfers.stop(request)
        if not response.status:
            response.read_head()

    def _new_request(self) -> pycurl.Curl:
        request = pycurl.Curl()
        for option, value in self._options.items():
            request.setopt(option, value)
        return request


def too_long() -> SeatError:
    return SeatError(f"sent more than {REPLY_BYTES // MB} MB", "set the seat's `max_tokens`", reply=Reply(None))


def _through(proxy: str | None) -> dict[int, bytes]:
    """The name and password go apart from the address, which libcurl may repeat in an error."""
    url = urlsplit(proxy or "")
    options = {pycurl.PROXY: f"{url.scheme}://{url.netloc.rpartition('@')[2]}" if proxy else ""}
    if url.username is not None:
        options |= {pycurl.PROXYUSERNAME: unquote(url.username), pycurl.PROXYPASSWORD: unquote(url.password or "")}
    return {option: os.fsencode(value) for option, value in options.items()}


def _authorities() -> dict[int, bytes]:
    """Those that Python trusts. Beside a folder the file is read for each connection, so a whole bundle goes alone."""
    paths, options = ssl.get_default_verify_paths(), dict[int, str]()
    is_bundle = paths.cafile and os.path.getsize(paths.cafile) > _BUNDLE_BYTES
    if paths.cafile:
        options |= dict.fromkeys((pycurl.CAINFO, pycurl.PROXY_CAINFO), paths.cafile)
    if folders := os.environ.get(paths.openssl_capath_env) or (None if is_bundle else paths.capath):
        options |= dict.fromkeys((pycurl.CAPATH, pycurl.PROXY_CAPATH), folders)
    return {option: os.fsencode(path) for option, path in options.items()}


def _failure(fault: pycurl.error, request: pycurl.Curl, route: str, proxy: str | None, *, sent: bool) -> SeatError:
    code, reason = fault.args[0], fault.args[-1]
    usual = "check the proxy, or add the host to NO_PROXY" if proxy else "check the seat's address and the server"
    if code in _UNTRUSTED:
        help = "point SSL_CERT_FILE at the authority that signs it"
        return SeatError(f"could not verify {route}: {reason}", help, outage=True)
    if code == pycurl.E_BAD_CONTENT_ENCODING:
        return SeatError(f"got a reply from {route} that cannot be unpacked: {reason}", usual, reply=Reply(None))
    if code == pycurl.E_COULDNT_CONNECT and (number := request.getinfo(pycurl.OS_ERRNO)):
        reason, usual = os.strerror(number), shortage(OSError(number, "")) or usual
    elif code == pycurl.E_ABORTED_BY_CALLBACK:
        reason = "the server closed it"
    return SeatError(
        f"{'lost its connection to' if sent else 'could not reach'} {route}: {reason}",
        usual,
        retry=True,
        reply=Reply(None) if sent else None,  # The provider may have billed it.
    )
