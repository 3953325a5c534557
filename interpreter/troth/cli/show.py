import click

from ..checker.rules import findings
from ..documents.export import export
from ..ir.nodes import Service
from ..linker.catalog import Catalog, split_service
from ..linker.names import assumed_seat, outline, separate_services
from ..linker.plan import SeatTarget
from ..reports.manual import describe, describe_service
from ..reports.terminal import render_diagnostics
from . import options
from .output import print_json, say
from .setup import configure


@click.command()
@options.name
@click.option(
    "--ir", is_flag=True, help="Print the parsed document as JSON, in the form that `troth schema` describes."
)
@options.contracts
def command(name: str, ir: bool, contracts: tuple[str, ...]) -> None:
    """Show how to call NAME: its inputs, its slots, and each clause with how it is enforced."""
    project = configure(model=None, contracts=contracts)
    catalog = Catalog(project.paths, project.contracts)
    entry = catalog.open(name)
    document = entry.document
    if ir:
        print_json(export(document))
    elif isinstance(document, Service):
        click.echo(describe_service(SeatTarget(document.name, assumed_seat("default").spec, document)))
    else:
        services = [] if split_service(name)[1] else separate_services(document)
        for called in [f"{name}#{service}" for service in services] or [name]:
            click.echo(describe(outline(catalog, project.seats, called), called, document.kind, document.description))
    if found := [*entry.warnings, *(one for one in findings(entry) if one.severity == "error")]:
        say("\n" + render_diagnostics(found))
    catalog.require_applied(contracts, [document, *(one.document for one in catalog.entries.values())])
