"""Which of a program's compositions is the one to run."""

from ..ir.codes import Kind
from ..ir.errors import error
from ..ir.located import Located
from ..ir.nodes import Document, Program
from ..ir.values import strings_in
from ..ir.wording import listed


def _unused_compositions(program: Program) -> list[str]:
    """The compositions that no other one uses."""
    composed = {name: part.value for name, part in program.services.items() if part.value}
    used = {text for name, value in composed.items() for text in strings_in(value) if text != name}
    return [name for name in composed if name not in used] or list(composed)[:1]


def entry_point(program: Program) -> Located:
    names = _unused_compositions(program)
    if len(names) == 1:
        return program.services[names[0]].holding(names[0])
    if not names:
        help = "troth does not wire services together: bind them to a composite's slots with `compose` and `with`"
        raise error(Kind.UNSUPPORTED, f"`{program.name}` lists services, but no composite", program.span, help)
    help = f"run one of {listed(names)} as {program.path}#NAME, or name one with `compose`"
    raise error(Kind.UNSUPPORTED, f"`{program.name}` has several separate composites", program.span, help)


def separate_services(document: Document) -> list[str]:
    """The choices, where a program leaves it to its user which one to run."""
    names = _unused_compositions(document) if isinstance(document, Program) and not document.compose else []
    return names if len(names) > 1 else []
