"""The proxy that the environment sets for an address."""

import ipaddress
import os
from urllib.parse import SplitResult, urlsplit

from ..ir.diagnostics import Kind
from ..ir.errors import error
from ..ir.source import Span


def is_loopback(host: str | None) -> bool:
    try:
        address = ipaddress.ip_address(host or "")
    except ValueError:
        return (host or "").removesuffix(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified


def proxy_for(url: SplitResult, span: Span | None = None) -> str | None:
    """This machine is reached directly. Raises if the proxy is of a kind that troth cannot use."""
    if is_loopback(url.hostname):
        return None
    import urllib.request  # It is slow to import, and a run without HTTP does not need it.

    proxies = urllib.request.getproxies()
    written = None if urllib.request.proxy_bypass(url.netloc) else proxies.get(url.scheme) or proxies.get("all")
    if not written:
        return None
    proxy = written if "://" in written else f"http://{written}"
    if not _is_http(proxy):
        variable = next((name for name, value in os.environ.items() if value == written), "the system")
        kind = "a SOCKS proxy" if proxy.lower().startswith("socks") else "a proxy that is not an HTTP address"
        help = f"set {url.scheme.upper()}_PROXY to an HTTP proxy, or add {url.hostname} to NO_PROXY"
        raise error(
            Kind.NO_SEAT, f"{variable} names {kind}, which troth cannot use to reach {url.hostname}", span, help
        )
    return proxy


def through(proxy: str | None) -> str:
    """For a message. The address may hold a password."""
    return f" through the proxy {urlsplit(proxy).netloc.rpartition('@')[2]}" if proxy else ""


def _is_http(proxy: str) -> bool:
    try:
        url = urlsplit(proxy)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        return False
