import click
from click.shell_completion import get_completion_class


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(ctx: click.Context, shell: str) -> None:
    """Print the script that completes troth's commands, options and document names.

    \b
    In ~/.bashrc or ~/.zshrc:   eval "$(troth completion bash)"
    In fish:                    troth completion fish | source
    """
    completion = get_completion_class(shell)
    assert completion
    click.echo(completion(ctx.find_root().command, {}, "troth", "_TROTH_COMPLETE").source())
