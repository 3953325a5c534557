"""The `troth` command. Each command is one file, which is imported only when it is used."""

import io
import resource
import sys
from contextlib import suppress
from importlib import import_module

import click

_COMMANDS = {
    "run": "Run a composite or a program.",
    "check": "Check documents without running them.",
    "test": "Run offline cases, and mutate loops against them.",
    "draft": "Propose rules for clauses that have only English.",
    "new": "Write a new composite and its test.",
    "list": "List the documents that can be run by name.",
    "show": "Show a document's inputs, slots and clauses.",
    "seats": "Show the project's seats, and try them.",
    "schema": "Print the JSON Schema of a kind of file.",
    "runs": "List recorded runs.",
    "view": "Write a run as one HTML page.",
    "diff": "Show what differs between two runs, word by word.",
    "case": "Print a run as a test file.",
    "report": "Write a run's result as a page or a table for its readers.",
    "resume": "Finish a run without buying its replies again.",
    "inbox": "List the questions that wait for a person, or serve them as a page.",
    "replay": "Reproduce a run from its journal alone.",
    "batch": "Run a composite on every row of a file.",
    "eval": "Measure a composite on a data set, and gate on it.",
    "serve": "Offer composites as the tools of an MCP server.",
    "lsp": "Serve an editor, as a language server.",
    "worker": "Serve batch and eval rows from a Temporal cluster.",
    "completion": "Print a shell's completion script.",
}
_RUN_LOOPS = ("run", "test", "draft", "resume", "replay", "case", "report", "batch", "eval", "serve")
_OPEN_FILES = 10_240


class _Troth(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*_COMMANDS]  # The name `list` is a command's here.

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in _COMMANDS:
            return None
        if name in _RUN_LOOPS and not ctx.resilient_parsing:
            from ..sandbox.process import start_early

            start_early()
        command: click.Command = import_module(f"{__name__}.{name}").command
        command.name, command.short_help = name, _COMMANDS[name]
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            _refuse_repeats(click.Context(command, ctx, name), rest)
        return name, command, rest

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([*_COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> object:
        from ..ir.errors import TrothError

        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(130)
        except TrothError as fault:
            from .output import fail

            fail(fault)


def _refuse_repeats(ctx: click.Context, args: list[str]) -> None:
    """click would keep only the last value."""
    _, _, given = ctx.command.make_parser(ctx).parse_args([*args])
    for option in given:
        if isinstance(option, click.Option) and not (option.multiple or option.is_flag) and given.count(option) > 1:
            raise click.UsageError(f"{option.opts[0]} is given twice, and takes one value.", ctx)


@click.group(
    cls=_Troth,
    # By their names alone, so that a misspelt one gets a suggestion.
    commands=[click.Command(name) for name in _COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="troth", message="troth %(version)s")
def troth() -> None:
    """Run multi-model patterns written as documents, and check their promises while they run.

    \b
    Exit status: 0 fine; 1 a broken clause or pin, findings, a failed test or threshold;
    2 bad usage, document or input, with nothing sent; 3 the run failed; 4 --expect is false;
    5 waiting for a person; 130 interrupted.
    """


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        most = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, most), hard))
    if sys.stdout is None:
        print("troth: standard output is closed; to drop it, send it to /dev/null", file=sys.stderr)
        sys.exit(2)
    try:
        troth(prog_name="troth")
    except OSError as fault:
        from .output import fail_on_system

        fail_on_system(fault)
