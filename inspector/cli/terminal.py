"""Results on stdout; progress, warnings and errors on stderr. Users' text is never markup."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from rich.cells import cell_len

if TYPE_CHECKING:
    from ..export.places import Claim

_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def plain(text: str) -> str:
    """Text with control characters spelled out, so that a file name can't drive the terminal."""
    return _CONTROLS.sub(lambda match: repr(match[0])[1:-1], text)


def say(text: str = "") -> None:
    print(plain(text))


def note(text: str) -> None:
    print(plain(text), file=sys.stderr)


def warn(text: str) -> None:
    note(f"warning: {text}")


def save(files: Mapping[Path, bytes], claim: "Claim", overwrite: bool, maker: str | None) -> None:
    """Write a command's output files, as `write_files` allows."""
    from ..export.places import write_files

    write_files(files, claim, overwrite=overwrite, maker=maker)
    for path in files:
        note(f"Wrote {path}")


def fail(message: str) -> NoReturn:
    note(f"error: {message}")
    sys.exit(2)


def table(rows: Iterable[Sequence[str]], *, right: Iterable[int] = ()) -> None:
    """Print aligned columns, whatever the terminal's width: nothing is cut or wrapped."""
    cells = [[plain(cell).replace("\n", " ") for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    flush_right = set(right)
    for row in cells:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        aligned = [
            gap + cell if column in flush_right else cell + gap
            for column, (cell, gap) in enumerate(zip(row, gaps, strict=True))
        ]
        print("  ".join(aligned).rstrip())


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None] | None]:
    """A progress callback that draws on stderr, or None where that is not a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda stage, done, total: bar.update(
            task, description=stage, completed=done, total=total or None
        )
