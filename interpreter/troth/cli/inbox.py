import click

from ..batch.inbox import Inbox
from ..ir.wording import counted
from ..linker.project import find_project
from ..reports.inbox import inbox_lines
from ..reports.text import one_line
from . import options
from .output import print_json, say


@click.command()
@click.option("--http", "address", metavar="[HOST:]PORT", help="Serve them as a page, on which a person answers.")
@click.option("--token-env", metavar="VARIABLE", help="Require this token. Any host but loopback needs one.")
@options.as_json
def command(address: str | None, token_env: str | None, as_json: bool) -> None:
    """List every question that waits for a person in this project, the oldest first."""
    options.refuse_together("--http", address, {"--json": as_json})
    if token_env and not address:
        raise click.UsageError("--token-env needs --http.")
    inbox = Inbox(find_project().root)
    if address:
        from ..serving.inbox import serve_inbox
        from .session import foreground

        return foreground(serve_inbox(inbox, address, token_env, lambda text: say(one_line(text))))
    questions = inbox.questions()
    if as_json:
        print_json(questions)
    else:
        for question in questions:
            click.echo("\n".join(inbox_lines(question)) + "\n")
        say(f"{counted(len(questions), 'question waits', 'questions wait')}." if questions else "Nothing waits.")
    for fault in inbox.faults:
        say(one_line(f"Left out: {fault}"))
