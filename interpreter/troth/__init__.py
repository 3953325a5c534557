"""Run multi-model patterns written as documents, and check their promises while they run.

These names are the whole public interface. Every module in this package is private.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .api.client import Client, Event
    from .api.functions import aresume, arun, check, load, resume, run
    from .ir.diagnostics import Diagnostic
    from .ir.errors import ToolError, TrothError
    from .ir.outcomes import Run
    from .seats.request import Request

__all__ = [
    "Client",
    "Diagnostic",
    "Event",
    "Request",
    "Run",
    "ToolError",
    "TrothError",
    "aresume",
    "arun",
    "check",
    "load",
    "resume",
    "run",
]

_HOMES = {
    "Diagnostic": "ir.diagnostics",
    "ToolError": "ir.errors",
    "TrothError": "ir.errors",
    "Run": "ir.outcomes",
    "Request": "seats.request",
    "Client": "api.client",
    "Event": "api.client",
}


def __getattr__(name: str) -> object:
    """Imported on first use, so that the worker process and `troth --help` start quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'troth' has no attribute '{name}'")
    import gc
    from importlib import import_module

    collects = gc.isenabled()
    gc.disable()  # Importing makes many objects, and no garbage.
    try:
        globals()[name] = found = getattr(import_module(f"{__name__}.{_HOMES.get(name, 'api.functions')}"), name)
    finally:
        if collects:
            gc.enable()
    return found


def __dir__() -> list[str]:
    return __all__
