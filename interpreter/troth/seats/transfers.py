"""libcurl's transfers, on the running event loop.

pycurl's own AsyncCurlMulti has asyncio watch a socket and set two timers for each call, which is a tenth of a small
run. Here the event loop watches one selector, and a timer is moved only to an earlier time.
"""

import asyncio
import math
import selectors

import pycurl

_EVENTS = {
    pycurl.POLL_IN: selectors.EVENT_READ,
    pycurl.POLL_OUT: selectors.EVENT_WRITE,
    pycurl.POLL_INOUT: selectors.EVENT_READ | selectors.EVENT_WRITE,
}
_READY = {
    selectors.EVENT_READ: pycurl.CSELECT_IN,
    selectors.EVENT_WRITE: pycurl.CSELECT_OUT,
    selectors.EVENT_READ | selectors.EVENT_WRITE: pycurl.CSELECT_IN | pycurl.CSELECT_OUT,
}


class Transfers:
    def __init__(self, idle_connections: int) -> None:
        self._loop = asyncio.get_running_loop()
        self._sockets = selectors.DefaultSelector()
        self._watched: set[int] = set()
        self._running: dict[pycurl.Curl, asyncio.Future[None]] = {}
        self._due = math.inf
        self._timer: asyncio.TimerHandle | None = None
        self._soon: asyncio.Handle | None = None
        self._multi = pycurl.CurlMulti()
        self._multi.setopt(pycurl.M_MAXCONNECTS, idle_connections)
        self._multi.setopt(pycurl.M_SOCKETFUNCTION, self._watch)
        self._multi.setopt(pycurl.M_TIMERFUNCTION, self._wake_in)
        self._loop.add_reader(self._sockets, self._on_ready)

    def start(self, request: pycurl.Curl) -> asyncio.Future[None]:
        """The caller must `stop` it, however it ends."""
        self._multi.add_handle(request)
        self._running[request] = ending = self._loop.create_future()
        return ending

    def stop(self, request: pycurl.Curl) -> None:
        if self._running.pop(request, None):
            self._multi.remove_handle(request)

    def close(self) -> None:
        for request, ending in list(self._running.items()):
            self.stop(request)
            ending.cancel()
        self._multi.close()
        for handle in filter(None, (self._timer, self._soon)):
            handle.cancel()
        self._loop.remove_reader(self._sockets)
        self._sockets.close()

    def _watch(self, wanted: int, socket: int, *_: object) -> None:
        if socket in self._watched:
            self._watched.remove(socket)
            self._sockets.unregister(socket)
        if wanted in _EVENTS:
            self._sockets.register(socket, _EVENTS[wanted])
            self._watched.add(socket)

    def _wake_in(self, milliseconds: int) -> None:
        self._due = math.inf if milliseconds < 0 else self._loop.time() + milliseconds / 1000
        if milliseconds == 0:
            self._soon = self._soon or self._loop.call_soon(self._on_time)
        elif self._due < (self._timer.when() if self._timer else math.inf):
            if self._timer:
                self._timer.cancel()
            self._timer = self._loop.call_at(self._due, self._on_timer, self._due)

    def _on_timer(self, set_for: float) -> None:
        self._timer = None
        if self._due <= set_for:
            self._on_time()
        elif self._due < math.inf:
            self._timer = self._loop.call_at(self._due, self._on_timer, self._due)

    def _on_time(self) -> None:
        if self._soon:
            self._soon.cancel()
        self._soon = None
        self._multi.socket_action(pycurl.SOCKET_TIMEOUT, 0)
        self._collect()

    def _on_ready(self) -> None:
        for key, events in self._sockets.select(0):
            self._multi.socket_action(key.fd, _READY[events])
        self._collect()

    def _collect(self) -> None:
        _, done, failed = self._multi.info_read()
        for request in done:
            if not (ending := self._running[request]).done():
                ending.set_result(None)
        for request, *fault in failed:
            if not (ending := self._running[request]).done():
                ending.set_exception(pycurl.error(*fault))
