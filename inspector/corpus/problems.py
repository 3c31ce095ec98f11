"""What goes wrong with a corpus: the error, the warning and the table of problems."""

from __future__ import annotations

from collections.abc import Iterable

import polars as pl

from ..collate.notices import Fix, Naming, Notice, NoticeError, as_flag

PROBLEM_SCHEMA = pl.Schema(dict.fromkeys(("path", "kind", "message", "id"), pl.String()))

LFS_SIGNATURE = b"version https://git-lfs.github.com/spec/"
LFS_MESSAGE = (
    "This is a Git LFS pointer, not the data. "
    "Install Git LFS and run `git lfs pull` in the repository."
)

FIND_AUDIO = Fix("Say where the audio is", "audio_root")
WIDEN_ROOT = Fix("Allow another folder", "confine")
USE_ALL_AUDIO = Fix("Use every audio file", "layout", "folder")
NAME_PATH_COLUMN = Fix("Name the column of paths", "columns", "path=NAME")
CHOOSE_CHANNELS = Fix("Choose the channels", "series_channels")

FIXABLE = {
    "file_not_found": ("missing", FIND_AUDIO),
    "url": ("url", FIND_AUDIO),
    "outside_root": ("outside_root", WIDEN_ROOT),
    "wrong_encoding": ("bad_manifest", Fix("Or name its encoding", "text_encoding")),
    "no_path_column": ("bad_manifest", NAME_PATH_COLUMN),
    "rate_not_given": ("no_rate", Fix("Give their rate", "series_rate")),
    "fractional_rate": ("no_rate", Fix("Read them as series", "layout", "tfrecord-series")),
    "lacks_channel": ("wrong_width", CHOOSE_CHANNELS),
    "which_array": ("not_series", Fix("Name the signal", "columns", "path=NAME")),
    "other_width": ("wrong_width", Fix("Choose the width", "series_columns")),
}
"""The causes that an option would settle, each with the kind that users see, and its fix.

A scan lists *causes*: problems whose `kind` may be one of these keys, and whose message names no
flag or control. `worded` makes a front end's table of problems from them.
"""


def fix_for(cause: str) -> Fix | None:
    return FIXABLE[cause][1] if cause in FIXABLE else None


def worded(causes: pl.DataFrame, naming: Naming = as_flag) -> pl.DataFrame:
    """The problems as users see them, each message ending in its fix."""
    cause = pl.col("kind")
    kinds = {key: kind for key, (kind, _) in FIXABLE.items()}
    endings = {key: Notice(key, "", fix).worded(naming) for key, (_, fix) in FIXABLE.items()}
    return causes.with_columns(
        cause.replace(kinds), pl.col("message") + cause.replace_strict(endings, default="")
    )


def problem_table(rows: Iterable[tuple[str, str, str, str | None]] = ()) -> pl.DataFrame:
    """A table of `(path, kind, message, id)`; `id` is set only where the clip is still usable."""
    return pl.DataFrame(list(rows), schema=PROBLEM_SCHEMA, orient="row")


class CorpusError(NoticeError):
    """A corpus or a clip can't be read. The message is ready to show to the user.

    Where a scan found no usable clip, `problems` lists why, `layout` names what was detected, and
    `manifest_columns` holds the manifest's columns, for mapping them by hand. `sources` and
    `folders` are as in `Corpus`.
    """

    kind = "unreadable"
    """The cause to list, where the error is about one file or clip of many."""
    layout: str | None = None
    manifest_columns: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()
    _causes: pl.DataFrame | None = None

    def __init__(
        self,
        text: str,
        fix: Fix | None = None,
        *,
        causes: pl.DataFrame | None = None,
        layout: str | None = None,
        columns: tuple[str, ...] = (),
    ) -> None:
        super().__init__(text, fix)
        self.reason = text
        """The message without its fix, as a list of causes holds it."""
        self.manifest_columns = columns
        self._causes = causes
        self.layout = layout

    @property
    def causes(self) -> pl.DataFrame:
        # Built on demand: the error is also raised in forked workers, where Polars must not run.
        return problem_table() if self._causes is None else self._causes

    @property
    def problems(self) -> pl.DataFrame:
        return worded(self.causes)


class Unreadable(CorpusError):
    """A file that yields no signal. `kind` is its cause, and `reason` leaves out its `name`."""

    def __init__(self, kind: str, reason: str = "", name: str = "") -> None:
        if not reason:  # Pickle, and a DataLoader that passes on an error, give one argument.
            kind, reason = "unreadable", kind
        super().__init__(f"{name}: {reason}" if name else reason, fix_for(kind))
        self.kind, self.reason, self.name = kind, reason, name


class CorpusWarning(UserWarning):
    """A clip was read, but is not what the scan promised."""
