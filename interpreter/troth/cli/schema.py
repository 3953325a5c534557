import click


@click.command(short_help="Print the JSON Schema of a kind of file.")
@click.argument("kind", type=click.Choice(["document", "contract", "test", "eval", "project"]), default="document")
def command(kind: str) -> None:
    """Print the JSON Schema of documents, or of another kind of file, for editors and other tools."""
    from ..documents.formats import PUBLISHED
    from .output import print_json

    print_json(PUBLISHED[kind])
