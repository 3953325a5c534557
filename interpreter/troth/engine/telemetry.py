"""Where spans go. OpenTelemetry is an extra, and is imported only if a project asks for it."""

import asyncio
from typing import TYPE_CHECKING

from ..ir.diagnostics import Kind
from ..ir.errors import error
from ..ir.wording import how_to_install
from ..journal.files import Journal
from .program import Prepared

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.trace import Tracer

# A wide fan-out ends its spans in a burst, and the SDK drops what its queue has no room for.
_QUEUED_SPANS = 65_536


class Exporter:
    """Uses the application's tracer provider if it has set one, and else its own, which sends OTLP over HTTP."""

    def __init__(self) -> None:
        self._tracer: Tracer | None = None
        self._own: TracerProvider | None = None

    def open(self) -> "Tracer":
        if self._tracer is None:
            try:
                self._tracer = self._new_tracer()
            except ImportError:
                help = how_to_install("otel")
                raise error(Kind.USAGE, "`telemetry` needs packages that are not installed", None, help) from None
        return self._tracer

    def follow(self, journal: Journal, prepared: Prepared) -> None:
        tracer = self.open()
        from .spans import Spans

        journal.listeners.append(Spans(tracer, journal.history, prepared).hear)

    async def aclose(self) -> None:
        if self._own:
            await asyncio.to_thread(self._own.shutdown)

    def _new_tracer(self) -> "Tracer":
        from opentelemetry import trace

        if not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
            return trace.get_tracer("troth")
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import OTELResourceDetector, Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        resource = Resource.create({"service.name": "troth"}).merge(OTELResourceDetector().detect())
        self._own = TracerProvider(resource=resource, shutdown_on_exit=False)
        self._own.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), max_queue_size=_QUEUED_SPANS))
        return self._own.get_tracer("troth")
