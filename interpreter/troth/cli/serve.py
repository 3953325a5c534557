import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib.util import find_spec

import click

from ..engine.engine import Engine, open_engine
from ..engine.handle import Ending
from ..engine.program import Job
from ..ir.clauses import approvers
from ..ir.diagnostics import Kind
from ..ir.errors import error
from ..ir.source import Located
from ..ir.wording import how_to_install, suggest
from ..linker.names import outline
from ..reports.questions import question_text, reply_option
from ..reports.terminal import render_diagnostics, usage_line
from ..reports.text import dim, one_line
from ..serving.offers import Offer
from . import options
from .output import say
from .session import foreground
from .setup import configure, read_script, with_settings


@click.command()
@click.argument("names", nargs=-1, required=True)
@click.option("--http", "address", metavar="[HOST:]PORT", help="Listen here, and not on standard input and output.")
@click.option("--token-env", metavar="VARIABLE", help="Require this bearer token. Any host but loopback needs one.")
@click.option("--open", "opened", multiple=True, metavar="SLOT", help="Put this slot's questions to the caller.")
@options.running
@click.option("--concurrency", type=click.IntRange(1, 1000), default=32, show_default=True, help="Runs at once.")
def command(
    names: tuple[str, ...],
    address: str | None,
    token_env: str | None,
    opened: tuple[str, ...],
    settings: tuple[str, ...],
    model: str | None,
    script: str | None,
    contracts: tuple[str, ...],
    limits: tuple[str, ...],
    concurrency: int,
) -> None:
    """Offer the composites or programs NAMES as the tools of an MCP server.

    Callers give the inputs that --set does not. They bind no slot, name no file and approve nothing: a run that waits
    is shown here, and you answer it with `troth resume`. Limits apply to each run.
    """
    if token_env and not address:
        raise click.UsageError("--token-env needs --http.")
    if not find_spec("mcp"):
        help = how_to_install("mcp")
        raise error(Kind.USAGE, "`troth serve` needs the `mcp` package", None, help)
    from ..serving.server import Service
    from ..serving.transports import serve_http, serve_stdio

    project = configure(model=model, contracts=contracts, limits=limits)

    async def serve() -> None:
        async with open_engine(project) as engine:
            with redirect_stdout(sys.stderr):  # Function seats are imported here.
                offers = _offers(engine, names, settings, script, contracts)
                _require_openable(opened, offers)
                for offer in offers:
                    await offer.require_runnable(engine)
            server = Service(engine, offers, opened, concurrency, _report).server()
            await (serve_http(server, address, token_env, say) if address else serve_stdio(server))

    foreground(serve(), prints=not address)


def _offers(
    engine: Engine, names: Sequence[str], settings: Sequence[str], script: str | None, contracts: tuple[str, ...]
) -> list[Offer]:
    """Each takes the settings that are inputs of its own. One that nobody has is left for the first to refuse."""
    targets = {name: outline(engine.catalog, engine.project.seats, name) for name in names}
    keys = {option: option.partition("=")[0].partition(".")[0].strip() for option in settings}
    known = {key for target in targets.values() for key in target.input_names}
    offers: dict[str, Offer] = {}
    for name, target in targets.items():
        own = [option for option, key in keys.items() if key in target.input_names or key not in known]
        job = Job(
            target=name,
            input=with_settings(target, Located({}), own),
            stand_in=read_script(script),
            required_sidecars=contracts if len(names) == 1 else (),
        )
        offer = Offer(target, engine.catalog.open(name).document.description or target.composite.description, job)
        if offers.setdefault(offer.name, offer) is not offer:
            raise error(Kind.USAGE, f"two tools would be called `{offer.name}`", None, "rename one of the documents")
    return list(offers.values())


def _require_openable(opened: Sequence[str], offers: Sequence[Offer]) -> None:
    slots = {name for offer in offers for name in offer.target.composite.slots}
    asked = approvers(clause for offer in offers for clause in offer.target.clauses)
    for name in (path.partition("/")[0] for path in opened):
        if name not in slots:
            raise error(Kind.USAGE, f"there is no slot `{name}` to open", None, suggest(name, slots))
        if name in asked:
            help = "leave it out, and answer with `troth resume RUN --reply`"
            raise error(Kind.USAGE, f"`{name}` approves calls, so callers would approve their own", None, help)


def _report(ending: Ending) -> None:
    run, name = ending.run, "" if ending.refused else f" {one_line(ending.history.started.name)}"
    say(f"{dim(run.id)}{name} {run.status}, {usage_line(run.usage)}")
    if run.errors:
        say(render_diagnostics(run.errors))
    for question in run.waiting:
        say(f"{question_text(question)}\n{dim('waiting')}  troth resume {run.id} {reply_option(question)}")
