"""What a call costs: the provider's own figure, else the seat's `price`, else an estimate from a price table."""

import re
from contextlib import suppress
from functools import cache
from importlib.util import find_spec

from msgspec.structs import replace

from ..ir.diagnostics import Kind
from ..ir.errors import error
from ..ir.outcomes import Usage
from ..ir.wording import how_to_install
from .spec import ModelSpec, SeatSpec

_OPENAI_MODEL = re.compile(r"(ft:|chat)?gpt-|o\d")


def priced(spec: SeatSpec, usage: Usage, answered_as: str | None = None) -> Usage:
    """The usage of one attempt, with what can be said of its cost."""
    if usage.cost is not None:
        return usage
    if spec.price:
        countable = usage.input_tokens or not (spec.price.input or spec.price.output)
        kept_long = isinstance(spec, ModelSpec) and spec.cache == "1h"
        return replace(usage, cost=spec.price.of(usage, kept_long=kept_long)) if countable else usage
    if spec.free:
        return replace(usage, cost=0.0)
    estimate = _estimate(spec, usage, answered_as) if isinstance(spec, ModelSpec) and usage.input_tokens else None
    return usage if estimate is None else replace(usage, estimated_cost=estimate, unpriced_calls=0)


def require_price(spec: SeatSpec) -> None:
    """For a run with a cost limit."""
    if not priced(spec, Usage(input_tokens=1, cost=None)).unpriced_calls:
        return
    message = f"there is a cost limit, but seat `{spec.name}` has no price"
    help = "give the seat `price: {call: 0}` in troth.yaml"
    if isinstance(spec, ModelSpec):
        help = "give the seat `price: {input: 2, output: 10}` (dollars a million tokens) in troth.yaml"
        if _has_table():
            message += f", and the price table does not list `{spec.model}`"
        elif _may_be_listed(spec):
            help = f"{how_to_install('prices')}; or {help}"
    raise error(Kind.NO_SEAT, message, spec.span, help)


@cache
def _has_table() -> bool:
    return find_spec("genai_prices") is not None


def _may_be_listed(spec: ModelSpec) -> bool:
    """The table is slow to load, and has nothing to say of a model on this machine."""
    if spec.provider == "openai" and spec.is_on_this_machine:
        return bool(_OPENAI_MODEL.match(spec.model))
    return spec.provider != "ollama"


def _estimate(spec: ModelSpec, usage: Usage, answered_as: str | None) -> float | None:
    if not (_may_be_listed(spec) and _has_table()):
        return None
    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cached_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        cache_write_1h_tokens=usage.cache_write_tokens if spec.cache == "1h" else 0,
    )
    for model in dict.fromkeys(filter(None, [answered_as, spec.model])):
        if spec.base_url:
            with suppress(LookupError, ValueError):
                return float(genai_prices.calc_price(counts, model, provider_api_url=spec.base_url).total_price)
        with suppress(LookupError, ValueError):
            return float(genai_prices.calc_price(counts, model, provider_id=spec.provider).total_price)
    return None
