"""The `wexp` command. Commands import what they need when they run, so `--help` is instant."""

import sys

import typer

from wexp.errors import WexpError
from wexp_cli import service

app = typer.Typer(
    help="Turn a table into a small, accurate neural network, and serve it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

for command in (service.serve, service.worker, service.migrate, service.key):
    app.command()(command)


def main() -> None:
    try:
        app()
    except WexpError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
