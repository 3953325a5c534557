from importlib.util import find_spec

import click

from ..ir.diagnostics import Kind
from ..ir.errors import error
from ..ir.wording import how_to_install


@click.command()
@click.option("--stdio", is_flag=True, hidden=True, help="Some editors pass this; there is no other way.")
def command(stdio: bool) -> None:
    """Serve an editor over standard input and output: diagnostics, completion, hover and go to definition.

    Like `troth check`, it runs, imports and contacts nothing.
    """
    if not find_spec("pygls"):
        help = how_to_install("lsp")
        raise error(Kind.USAGE, "the language server needs pygls, which is not installed", None, help)
    from ..lsp.server import serve

    serve()
