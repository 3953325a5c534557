"""The `troth` command. Each command imports what it needs only when it runs, so that help is instant."""

import io
import sys
from importlib import import_module
from typing import Any

import click

_COMMANDS = (
    "run",
    "check",
    "test",
    "new",
    "list",
    "show",
    "seats",
    "schema",
    "runs",
    "view",
    "resume",
    "replay",
    "batch",
    "eval",
    "worker",
    "completion",
)


class _Troth(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        from ..ir.diagnostics import TrothError

        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(130)
        except TrothError as fault:
            from .output import fail

            fail(fault)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*_COMMANDS]


@click.group(cls=_Troth, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="troth", message="troth %(version)s")
def troth() -> None:
    """Run multi-model patterns written as documents, and check their promises while they run.

    \b
    Exit status: 0 fine; 1 a broken clause or pin, findings, a failed test or threshold;
    2 bad usage, document or input, with nothing sent; 3 the run failed; 4 --expect is false;
    130 interrupted.
    """


for _name in _COMMANDS:
    troth.add_command(import_module(f"{__name__}.{_name}").command, _name)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    troth(prog_name="troth")
