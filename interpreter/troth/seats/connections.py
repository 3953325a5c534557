"""Posting over connections that are kept open. Seats set their own concurrency and deadlines."""

import asyncio
import os
import re
import ssl
from collections.abc import Callable, Mapping
from urllib.parse import SplitResult, unquote, urlsplit

import pycurl

from ..ir.errors import shortage
from ..ir.limits import MB, REPLY_BYTES
from .protocol import Reply, SeatError
from .proxies import through

_IDLE_CONNECTIONS, _IDLE_SECONDS, _CONNECT_SECONDS = 1024, 15, 30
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
_STATUS_LINE = re.compile(rb"HTTP/[\d.]+ +(\d{3})")
_BUNDLE_BYTES = 100_000
_UNTRUSTED = (pycurl.E_PEER_FAILED_VERIFICATION, pycurl.E_SSL_CACERT_BADFILE)


class Response:
    """One that is a stream of events goes to `listen`, which says when it has heard enough, and has no `content`.

    `broken` says why such a stream ended early.
    """

    def __init__(self, listen: Callable[[bytes], bool]) -> None:
        self.was_asked_for = False
        self.status = 0
        self.headers: dict[str, str] = {}
        self.content = bytearray()
        self.broken: str | None = None
        self.refusal: SeatError | None = None
        self._listen = listen
        self.on_enough: Callable[[], object] = lambda: None

    @property
    def is_stream(self) -> bool:
        return self.status == 200 and self.headers.get("content-type", "").lower().startswith("text/event-stream")

    @property
    def has_no_length(self) -> bool:
        return self.headers.keys().isdisjoint(("content-length", "transfer-encoding"))

    def allow_sending(self, *addresses: object) -> int:
        """libcurl would send a request again, unseen, if its connection died. That may be paid for twice."""
        again, self.was_asked_for = self.was_asked_for, True
        return pycurl.PREREQFUNC_ABORT if again else pycurl.PREREQFUNC_OK

    def take_header(self, line: bytes) -> None:
        if status := _STATUS_LINE.match(line):  # A proxy's may come first.
            self.status, self.headers = int(status[1]), {}
        else:
            name, _, value = line.decode("latin-1").partition(":")
            self.headers[name.strip().lower()] = value.strip()

    def take(self, chunk: bytes) -> int:
        """The count of bytes that it has taken. Any other ends the transfer."""
        try:
            if not self.is_stream:
                self.content += chunk
                if len(self.content) > REPLY_BYTES:
                    raise too_long()
            elif self._listen(chunk):
                self.on_enough()
        except SeatError as refusal:
            self.refusal = refusal
            return 0
        return len(chunk)


class Connections:
    def __init__(self) -> None:
        self._transfers = pycurl.AsyncCurlMulti()
        self._transfers.setopt(pycurl.M_MAXCONNECTS, _IDLE_CONNECTIONS)
        self._options = _EVERY_REQUEST | _authorities()

    async def aclose(self) -> None:
        await self._transfers.aclose()

    async def post(
        self, url: SplitResult, headers: Mapping[str, str], body: bytes, proxy: str | None, response: Response
    ) -> None:
        """Fills the response. Redirects are not followed."""
        request = pycurl.Curl()
        options = {
            pycurl.URL: url.geturl().encode(),
            pycurl.HTTPHEADER: ["Expect:", *(f"{name}: {value}" for name, value in headers.items())],
            pycurl.POSTFIELDS: body,
            pycurl.PREREQFUNCTION: response.allow_sending,
            pycurl.HEADERFUNCTION: response.take_header,
            pycurl.WRITEFUNCTION: response.take,
        }
        for option, value in (self._options | options | _through(proxy)).items():
            request.setopt(option, value)
        transfer = self._transfers.add_handle(request)
        # A stream's last bytes come with its last event, as a rule. If they do, the connection serves again.
        response.on_enough = lambda: asyncio.get_running_loop().call_later(0, _end, transfer, request)
        try:
            await transfer
        except pycurl.error as fault:
            # Some servers end a reply by hanging up, without the farewell that TLS asks for.
            is_over = fault.args[0] == pycurl.E_RECV_ERROR and response.content and response.has_no_length
            if response.refusal or not (response.is_stream or is_over):
                route = url.netloc + through(proxy)
                raise response.refusal or _failure(fault, request, route, proxy, sent=response.was_asked_for) from None
            response.broken = str(fault.args[-1])
        finally:
            response.on_enough = lambda: None


def too_long() -> SeatError:
    return SeatError(f"sent more than {REPLY_BYTES // MB} MB", "set the seat's `max_tokens`", reply=Reply(None))


def _end(transfer: asyncio.Future[pycurl.Curl], request: pycurl.Curl) -> None:
    if not transfer.done():
        transfer.set_result(request)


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
        return SeatError(f"could not verify {route}: {reason}", "point SSL_CERT_FILE at the authority that signs it")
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
