"""A pin holds when the seat is configured with exactly that id, and every reply reports it."""

import re

from ..ir.codes import Kind
from ..ir.errors import error
from ..ir.located import Located
from ..ir.wording import excerpt
from .spec import HANDLE, ModelSpec, NameOnlySpec, SeatSpec

_DATE_SUFFIX = r"(?:-20\d\d(-?)(?:0[1-9]|1[0-2])\1(?:0[1-9]|[12]\d|3[01]))?"


def check_configured(spec: SeatSpec, pin: Located) -> None:
    """A model id that still holds a handle is checked again once the handle is resolved."""
    model = spec.model if isinstance(spec, ModelSpec) else None
    if isinstance(spec, NameOnlySpec) or model == pin.value or HANDLE.search(model or ""):
        return
    found = f"the model `{model}`" if model else f"a {spec.kind}"
    message = f"seat `{spec.name}` is {found}, but the slot is pinned to `{pin.value}`"
    notes = [f"the seat is defined at {spec.span}"] if spec.span else []
    raise error(Kind.PIN, message, pin.place, "give the seat the pinned model, or change the pin", *notes)


def is_model(reported: str, wanted: str) -> bool:
    # Never by prefix: `gpt-5.6-sol-pro` is not `gpt-5.6-sol`.
    return re.fullmatch(re.escape(wanted) + _DATE_SUFFIX, reported) is not None


def check_reported(seat: str, reported: str | None, pin: Located) -> None:
    if not is_model(reported or "", pin.value):
        found = f"`{excerpt(reported, 100)}`" if reported else "no model"
        message = f"a reply from seat `{seat}` reports {found}, but the slot is pinned to `{pin.value}`"
        raise error(Kind.PIN, message, pin.place, "turn off any router, fallback or alias on the way to the model")
