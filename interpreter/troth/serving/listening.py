"""Who may reach a server: anyone on this machine, or whoever has its token."""

import ipaddress
import os
import socket

from ..ir.diagnostics import Kind
from ..ir.errors import error

LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
_SHORTEST_TOKEN = 16


def read_token(variable: str) -> str:
    if len(token := os.environ.get(variable, "").strip()) < _SHORTEST_TOKEN:
        fault = f"is shorter than {_SHORTEST_TOKEN} characters" if token else "is not set"
        raise error(Kind.USAGE, f"the token in {variable} {fault}", None, f"export {variable}=$(openssl rand -hex 32)")
    return token


def listen(address: str, *, has_token: bool, risk: str) -> socket.socket:
    """`risk` is what a stranger could do."""
    host, _, port = address.rpartition(":")
    if not (port.isascii() and port.isdigit() and int(port) < 65_536):
        raise error(Kind.USAGE, f"--http takes a port, not `{address}`", None, "write it as 8000 or HOST:8000")
    try:
        family, _, _, _, place = socket.getaddrinfo(host.strip("[]") or "127.0.0.1", port, type=socket.SOCK_STREAM)[0]
        if not (has_token or ipaddress.ip_address(place[0]).is_loopback):
            message = f"anyone who can reach {host} could {risk}"
            raise error(Kind.USAGE, message, None, "give a token with --token-env VARIABLE, or leave the host out")
        return socket.create_server(place, family=family)
    except (OSError, UnicodeError) as fault:
        reason = getattr(fault, "strerror", fault)
        raise error(Kind.USAGE, f"cannot listen on {address}: {reason}", None, "choose another address") from None


def place_of(listener: socket.socket) -> tuple[str, int]:
    """Its host, as an address has it, and its port."""
    host, port = listener.getsockname()[:2]
    return f"[{host}]" if ":" in host else host, port
