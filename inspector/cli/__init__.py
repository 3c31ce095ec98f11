"""The `padwise` command. Each command imports what it needs when it runs, to start quickly."""

import sys
import warnings
from importlib.metadata import version
from typing import Annotated

import typer

from ..collate.notices import NoticeError
from . import analyse, serve, trial, write
from .terminal import fail, warn

_OWN_FLAGS = ("-h", "--help", "--version")

cli = typer.Typer(
    name="padwise",
    help="See what padding, cropping and batching cost. With no command, opens the app.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_COMMANDS = (
    serve.app,
    analyse.scan,
    analyse.plan,
    analyse.compare,
    analyse.recommend,
    trial.try_lengths,
    write.export,
    write.manifest,
    write.tfrecord,
    write.report,
)
for _command in _COMMANDS:
    cli.command(short_help=_command.__doc__)(_command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"padwise {version('padwise')}")
        raise typer.Exit


@cli.callback()
def _options(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    """Run the command. A user's mistake exits with 2; a threshold that is passed, with 1."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if not arguments or (arguments[0][:1] == "-" and arguments[0] not in _OWN_FLAGS):
        arguments = ["app", *arguments]
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: warn(str(message))
        try:
            cli(arguments, prog_name="padwise")
        except SystemExit:
            raise
        except _mistakes() as error:
            fail(str(error))
        except OSError as error:
            remedy = "Check the path and its permissions."
            fail(f"{error.filename}: {error.strerror}. {remedy}" if error.filename else str(error))


def _mistakes() -> tuple[type[Exception], ...]:
    """Imported only once something is raised, since the config's models are slow to load."""
    from ..collate import CollateError

    return CollateError, NoticeError
