"""Where a project's text may go. Whatever cannot be told is refused."""

from contextlib import suppress
from urllib.parse import SplitResult, urlsplit

from msgspec import Struct
from msgspec.structs import replace

from ..ir.codes import Kind
from ..ir.errors import TrothError, error
from .providers import PROVIDERS
from .proxies import proxy_for
from .spec import HumanSpec, McpSpec, ModelSpec, NameOnlySpec, SeatSpec


class Privacy(Struct, frozen=True, kw_only=True):
    """As under `privacy` in troth.yaml. `vouched` are the seats, other than models, that the project answers for."""

    hosts: tuple[str, ...] | None = None
    retention: str | None = None
    vouched: tuple[str, ...] = ()
    diagnostics: str = "full"

    @property
    def confines(self) -> bool:
        return self.hosts is not None or self.retention is not None

    @property
    def is_bare(self) -> bool:
        return self.diagnostics == "bare"

    def admitted(self, spec: SeatSpec) -> SeatSpec:
        """The seat as it may be used. `spec` has its handles resolved."""
        if not self.confines or isinstance(spec, HumanSpec | NameOnlySpec):
            return spec
        if isinstance(spec, ModelSpec):
            return spec if spec.provider == "local" else self._admitted_model(spec)
        url = spec.url if isinstance(spec, McpSpec) else None
        if url:
            self._require_listed(spec, url)
        if spec.name not in self.vouched and (self.retention or not url):
            help = "if it keeps to the project's `privacy`, list it there under `vouched`"
            raise _refused(spec, "is a program, and troth cannot tell what that does with text", help)
        return spec

    def _admitted_model(self, spec: ModelSpec) -> ModelSpec:
        provider = PROVIDERS[spec.provider]
        self._require_listed(spec, spec.base_url or provider.base_url)
        if self.retention and not (spec.retention or provider.unretained_suffices):
            help = "if your agreement with it, or your own server, keeps nothing, give the seat `retention: none`"
            raise _refused(spec, f"is on `{spec.provider}`, where no request can rule out retention", help)
        return replace(spec, retention=self.retention or spec.retention)

    def _require_listed(self, spec: SeatSpec, address: str) -> None:
        """Without TLS, a proxy reads the text too."""
        if self.hosts is None:
            return
        unlisted: str | None = "an address that cannot be read"
        with suppress(ValueError):
            url = urlsplit(address)
            proxy = proxy_for(url, spec.span) if url.scheme == "http" else None
            reached = [url, urlsplit(proxy)] if proxy else [url]
            unlisted = next(
                (one.netloc.rpartition("@")[2] or unlisted for one in reached if not self._lists(one)), None
            )
        if unlisted:
            help = "use another seat, or add the host under `privacy` in troth.yaml"
            raise _refused(spec, f"would reach {unlisted}, which is not one of the project's `hosts`", help)

    def _lists(self, url: SplitResult) -> bool:
        host = f"[{url.hostname}]" if ":" in (url.hostname or "") else url.hostname
        names = {host, f"{host}:{url.port or (443 if url.scheme == 'https' else 80)}"}
        return any(listed.lower() in names for listed in self.hosts or ())


def _refused(spec: SeatSpec, fault: str, help: str) -> TrothError:
    return error(Kind.PRIVACY, f"seat `{spec.name}` {fault}", spec.span, help)
