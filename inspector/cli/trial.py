"""The `try-lengths` command."""

import json
from pathlib import Path
from typing import Annotated

import typer

from .flags import AsJson, CorpusPath, ScanFlags, with_scan_flags
from .terminal import progress_bar, say, table


@with_scan_flags
def try_lengths(
    flags: ScanFlags,
    path: CorpusPath,
    config: Annotated[
        Path | None, typer.Option(metavar="C.json", help="By default, the recommended config.")
    ] = None,
    max_seconds: Annotated[
        str | None,
        typer.Option(metavar="S,S,...", help="The lengths to try, as in 2,4,none."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Train a small network at several maximum lengths, and show its accuracy."""
    from .. import plan
    from ..collate import CollateConfig

    limits = None if max_seconds is None else _parse_lengths(max_seconds)
    settings = CollateConfig.load(config) if config else None
    corpus = flags.open(path, settings)
    settings = settings or plan.recommend(corpus).config
    with progress_bar() as progress:
        trial = plan.try_lengths(corpus, settings, max_seconds=limits, progress=progress)
    if as_json:
        words = {"verdict": trial.verdict, "caption": trial.caption}
        print(json.dumps(words | {"lengths": trial.table.to_dicts()}, indent=2))
        return
    say(trial.verdict)
    if trial.was_run:
        say()
        table(trial.cells(), right=[2, 3])
        say(f"\n{trial.caption}")


def _parse_lengths(text: str) -> list[float | None]:
    try:
        return [None if each.strip().lower() == "none" else float(each) for each in text.split(",")]
    except ValueError:
        raise typer.BadParameter(
            f"{text!r} is not a list of lengths, such as 2,4,none.", param_hint="--max-seconds"
        ) from None
