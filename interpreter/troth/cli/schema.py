import click

from ..documents.formats import PUBLISHED
from .output import print_json


@click.command()
@click.argument("kind", type=click.Choice(["document", "contract", "test", "eval", "project"]), default="document")
def command(kind: str) -> None:
    """Print the JSON Schema of documents, or of another kind of file, for editors and other tools."""
    print_json(PUBLISHED[kind])
