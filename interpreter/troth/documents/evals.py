"""An eval file."""

import os
from collections.abc import Collection, Iterator
from typing import NamedTuple

from msgspec import Struct

from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import Faults
from ..ir.source import Code, Located, Source
from ..ir.wording import suggest
from . import formats
from .conform import conform
from .yaml_reader import read_yaml


class Bounds(NamedTuple):
    least: float | None = None
    most: float | None = None


class Eval(Struct, frozen=True):
    path: str
    written: Located

    @property
    def rows(self) -> str | None:
        named = self.written.get("rows").value
        return named and os.path.normpath(os.path.join(os.path.dirname(self.path), named.replace("\\", "/")))

    @property
    def repeats(self) -> int:
        return int(self.written.get("repeats", 1).value)

    @property
    def label_column(self) -> str | None:
        column: str | None = self.written.get("labels").get("expected").value
        return column

    @property
    def built_in(self) -> list[str]:
        """`ok` is the share of runs that gave a result, and `accuracy` that of those with the expected label."""
        return ["ok", "accuracy"] if self.label_column else ["ok"]

    @property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys([*self.built_in, *self.written.get("metrics").entries()]))

    @property
    def questions(self) -> dict[str, Code]:
        """The expression behind each metric that has one. That of `accuracy` gives the predicted label."""
        named = self.written.get("metrics").entries()
        if self.label_column:
            named["accuracy"] = self.written.get("labels").get("predicted")
        return {name: _code(part) for name, part in named.items() if isinstance(part.value, str)}

    @property
    def statements(self) -> dict[str, Code]:
        """What a model is asked, for each judged metric."""
        named = self.written.get("metrics").entries()
        return {name: _code(part.get("judge")) for name, part in named.items() if isinstance(part.value, dict)}

    @property
    def definitions(self) -> Code | None:
        written = self.written.get("definitions")
        return _code(written) if written.value else None

    @property
    def regression(self) -> dict[str, float]:
        gates = self.written.get("regression").entries()
        return {
            name: gate.value["rise"] if isinstance(gate.value, dict) else gate.value for name, gate in gates.items()
        }

    def lower_is_better(self, metric: str) -> bool:
        least, most = self.bounds(metric)
        return isinstance(self.written.get("regression").get(metric).value, dict) or (most is not None and not least)

    def is_gated(self, metric: str) -> bool:
        return metric in self.regression or self.bounds(metric) != Bounds()

    def gates_beyond_rates(self, rates: Collection[str]) -> Iterator[Diagnostic]:
        for key in ("thresholds", "regression"):
            for name, gate in self.written.get(key).entries().items():
                numbers = gate.value.values() if isinstance(gate.value, dict) else [gate.value]
                if name in rates and not all(0 <= number <= 1 for number in numbers):
                    yield Diagnostic(Kind.STRUCTURE, f"`{name}` is a rate, from 0 to 1", gate.place, "write 2% as 0.02")

    def bounds(self, metric: str) -> Bounds:
        written = self.written.get("thresholds").get(metric).value
        return Bounds(written.get("min"), written.get("max")) if isinstance(written, dict) else Bounds(written)


def _code(part: Located) -> Code:
    return Code(part.value.strip(), part.span)


def parse_eval(source: Source) -> Eval:
    spec = Eval(source.path, read_yaml(source))
    conform(spec.written, formats.EVAL, "the eval")
    Faults(_mistakes(spec)).raise_any()
    return spec


def _mistakes(spec: Eval) -> Iterator[Diagnostic]:
    for name, metric in spec.written.get("metrics").entries().items():
        if name in spec.built_in:
            yield Diagnostic(
                Kind.STRUCTURE, f"`{name}` is a built-in metric", metric.key_place, "give yours another name"
            )
    for key in ("thresholds", "regression"):
        for name, gate in spec.written.get(key).entries().items():
            if name not in spec.metrics:
                yield Diagnostic(
                    Kind.STRUCTURE, f"there is no metric `{name}`", gate.key_place, suggest(name, spec.metrics)
                )
    for name, gate in spec.written.get("thresholds").entries().items():
        least, most = spec.bounds(name)
        if least is not None and most is not None and least > most:
            yield Diagnostic(Kind.STRUCTURE, f"the `min` of `{name}` is above its `max`", gate.place, "swap them")
    yield from spec.gates_beyond_rates([*spec.built_in, *spec.statements])
