"""Options and messages that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

REJECTED = 1
UNUSABLE_INPUT = 2

PATH = click.Path(path_type=Path, readable=False)

lips_option = click.option(
    "--lips", type=PATH, metavar="MODEL", help="A lip model from train-lips. [default: built in]"
)
view_option = click.option(
    "--view",
    type=click.Choice(["auto", "face", "mouth"], case_sensitive=False),
    default="auto",
    show_default=True,
    help="Whether clips show a whole face or only the mouth.",
)
face_option = click.option(
    "--face",
    type=click.IntRange(min=1),
    metavar="N",
    help="Which of several faces to follow, from 1 at the left.",
)
jobs_option = click.option(
    "--jobs", type=click.IntRange(min=1), metavar="N", help="Workers. [default: all cores]"
)


def complain(message: object) -> None:
    """Print a problem or warning on standard error."""
    click.echo(str(message), err=True)


def options(*decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Return one decorator that adds several options, in this order."""

    def add(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return add
