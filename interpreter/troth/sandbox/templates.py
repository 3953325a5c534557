"""Jinja templates as `render` sees them: sandboxed, strict about names, and never random."""

import json
import re
from functools import lru_cache

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, Undefined
from jinja2.sandbox import ImmutableSandboxedEnvironment

from ..ir.values import Json

# What ends a line or turns its direction, beyond the controls that JSON escapes.
_MISLEADING = re.compile("[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


def _quote(text: str, if_needed: bool = False) -> str:
    """One line that nothing inside can end. It is not needed by a text without escapes, brackets or `):`."""
    quoted = _MISLEADING.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(text, ensure_ascii=False))
    return text if if_needed and quoted[1:-1] == text and not re.search(r"[\[\]]|\):", text) else quoted


def _printable(value: object) -> object:
    """Lists and objects print as JSON rather than as Python."""
    if isinstance(value, str | Undefined):
        return value
    return json.dumps(value, ensure_ascii=False, default=_refuse)


def _refuse(value: object) -> object:
    raise TypeError(f"cannot print {value if isinstance(value, Undefined) else type(value).__name__}")


class _Environment(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Json, attribute: str) -> Json:
        # `reply.items` means the reply's field, not the dictionary's method.
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)


_ENVIRONMENT = _Environment(
    undefined=StrictUndefined, finalize=_printable, trim_blocks=True, lstrip_blocks=True, optimized=False
)
_ENVIRONMENT.filters["tojson"] = lambda value, indent=None: json.dumps(value, ensure_ascii=False, indent=indent)
_ENVIRONMENT.filters["quote"] = _quote
del _ENVIRONMENT.filters["random"], _ENVIRONMENT.globals["lipsum"]


def template_fault(text: str) -> tuple[int, str] | None:
    """The row and wording of a syntax error. Parsing evaluates nothing, so this is safe outside the worker."""
    try:
        _ENVIRONMENT.parse(text)
    except TemplateSyntaxError as fault:
        return fault.lineno - 1, str(fault.message)
    except RecursionError:
        return 0, "it nests too deeply"
    return None


@lru_cache(maxsize=256)
def compile_template(text: str) -> Template:
    return _ENVIRONMENT.from_string(text)
