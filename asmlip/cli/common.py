"""Options and messages that several commands share."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

REJECTED = 1
UNUSABLE_INPUT = 2
CRASHED = 3
INTERRUPTED = 130
PIPE_CLOSED = 141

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
    help="Which of several faces to follow, from 1 in reading order.",
)
_SECONDS = click.FloatRange(min=0)
FORCE_HELP = "Also replace files that are not earlier outputs."
force_option = click.option("--force", is_flag=True, help=FORCE_HELP)
jobs_option = click.option(
    "--jobs", type=click.IntRange(min=1), metavar="N", help="Workers. [default: all cores]"
)


def complain(message: object) -> None:
    """Print a problem or warning on standard error."""
    click.echo(str(message), err=True)


def one_line(text: object) -> str:
    """Escape line breaks and control characters, which a file's name may hold."""
    unprintable = r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]"
    return re.sub(unprintable, lambda match: ascii(match[0])[1:-1], str(text))


def options(*decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Return one decorator that adds several options, in this order."""

    def add(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return add


time_options = options(
    click.option("--start", type=_SECONDS, metavar="SECONDS", help="Leave out what comes before."),
    click.option("--end", type=_SECONDS, metavar="SECONDS", help="Leave out what comes after."),
)
