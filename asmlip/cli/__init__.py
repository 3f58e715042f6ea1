"""The ``asmlip`` command. Commands import the API when they run, so that help is quick."""

import atexit
import gc
import importlib
from typing import Any

import click

from asmlip import __version__
from asmlip.cli.common import UNUSABLE_INPUT, complain
from asmlip.errors import InputError

_MODULES = ("demo", "lips", "corpus", "experiments", "metrics", "gallery")


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            complain(error)
        except BrokenPipeError:
            raise
        except OSError as error:
            complain(f"{error.filename}: {error.strerror}." if error.filename else error)
        raise click.exceptions.Exit(UNUSABLE_INPUT)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Recognise who is speaking from silent video of the lips.

    \b
    Examples:
      asmlip demo
      asmlip enroll people.gallery --speaker Ada ada1.mp4 ada2.mp4
      asmlip identify people.gallery visitor.mp4
    """


def run() -> None:
    """Run the command as a program of its own."""
    # numba's import makes many lasting objects, and sweeping them costs a fifth of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    main(prog_name="asmlip")


for _name in _MODULES:
    for _command in importlib.import_module(f"asmlip.cli.{_name}").COMMANDS:
        main.add_command(_command)
