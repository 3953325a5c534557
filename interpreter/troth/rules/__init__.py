"""The kinds of rule. Each is one class that parses, describes, checks and enforces itself."""

from ..ir.clauses import Rule
from . import allow, cap, check, flow, judge, never

# By keyword, in the order in which a clause lists them. Schemas, messages and editors all read this.
KINDS: dict[str, type[Rule]] = {
    "check": check.Check,
    "hide": flow.Hide,
    "isolate": flow.Isolate,
    "independent": flow.Independent,
    "never": never.Never,
    "allow": allow.Allow,
    "cap": cap.Cap,
    "judge": judge.Judge,
}
