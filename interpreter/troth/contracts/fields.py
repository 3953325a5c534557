"""A rule about a field that no schema declares and no value has may only be misspelt, so it has not `held`."""

from collections.abc import Iterable, Iterator

from ..ir.asks import Ask, Delivery
from ..ir.clauses import Endpoint, FlowRule
from ..linker.plan import Plan
from .flow import selects
from .perturb import has_field


class Fields:
    def __init__(self, plan: Plan, rules: Iterable[FlowRule]) -> None:
        # Whether each has turned up, or None until there is a value to look in.
        self._found: dict[Endpoint, bool | None] = {
            source: has_field(plan.values[source.name].value, source.path) if source.name in plan.values else None
            for source in (rule.source for rule in rules)
            if source.path and not _is_declared(plan, source)
        }

    @property
    def is_in_doubt(self) -> bool:
        return False in self._found.values()

    def look_in(self, call: Ask, delivery: Delivery) -> None:
        for source, found in self._found.items():
            if not found and delivery.has_reply and selects(source)(call):
                self._found[source] = has_field(delivery.reply, source.path)

    def gaps(self, rule: FlowRule) -> Iterator[str]:
        if self._found.get(rule.source) is False:
            yield f"`{rule.source}` never turned up"


def _is_declared(plan: Plan, source: Endpoint) -> bool:
    return sum(name in fields for name, fields in plan.composite.fields_along(source)) == len(source.path)
