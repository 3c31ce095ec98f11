"""NeMo's JSON lines, and CSV. Their text is exact, with no guard for spreadsheets."""

from collections.abc import Callable, Iterable, Sequence

import polars as pl

from ...collate.notices import Notice
from ...corpus.manifests.columns import CHANNEL_COLUMN, role_of
from ...corpus.pattern import DESCRIBED
from ..errors import ExportError


def nemo_files(
    name: str, clips: pl.DataFrame, extras: Sequence[str], notices: list[Notice]
) -> dict[str, bytes]:
    table = _table(clips, extras, notices, "audio_filepath")
    if CHANNEL_COLUMN in table:
        if (clips["channels"] > 1).any():
            raise ExportError(
                "NeMo takes one channel of every file, or all of them, and these clips have "
                "another choice. Write Lhotse or CSV manifests."
            )
        table = table.with_columns(pl.col(CHANNEL_COLUMN).cast(pl.Int64).fill_null(0))
        text = f"Set channel_selector: {CHANNEL_COLUMN} in NeMo, so that clips keep their channels."
        notices.append(Notice("channels", text))
    if "text" in table:  # NeMo can't tokenise a null.
        table = table.with_columns(pl.col("text").fill_null(""))
    if "offset" in table:
        table = table.with_columns(pl.col("offset").fill_null(0))
    return {f"{name}.jsonl": table.write_ndjson().encode()}


def csv_files(
    name: str, clips: pl.DataFrame, extras: Sequence[str], notices: list[Notice]
) -> dict[str, bytes]:
    return {f"{name}.csv": _table(clips, extras, notices, "path").write_csv().encode()}


def _table(
    clips: pl.DataFrame, extras: Sequence[str], notices: list[Notice], path: str
) -> pl.DataFrame:
    own = {path: "path", "offset": "at_offset", "duration": "seconds", "target_filepath": "target"}
    own |= {CHANNEL_COLUMN: "at_channels"} | {name: name for name in DESCRIBED}
    own = {name: source for name, source in own.items() if clips[source].count()}

    def has_meaning(name: str) -> bool:
        if (found := role_of(name)) is None or found[0] == "id":
            return name in (CHANNEL_COLUMN, "text_filepath")
        return found[0] not in DESCRIBED or found[0] not in own  # Or else padwise's own wins.

    names = own | extra_names(extras, has_meaning, notices)
    return clips.select(clips[source].alias(name) for name, source in names.items())


def extra_names(
    extras: Iterable[str],
    has_meaning: Callable[[str], bool],
    notices: list[Notice],
    spelled: Callable[[str], str] = str,
) -> dict[str, str]:
    """Each extra column by the name to write it under, which no reader takes for something else."""
    names: dict[str, str] = {}
    for extra in extras:
        name = spelled(extra)
        while has_meaning(name) or name in names:
            name = f"extra_{name}"
        names[name] = extra
        if name != extra:
            notices.append(Notice("renamed", f"The column {extra} is written as {name}."))
    return names


def note_lost_targets(clips: pl.DataFrame, toolkit: str, notices: list[Notice]) -> None:
    if clips["target"].count():
        text = f"The paired targets are left out for {toolkit}. NeMo and CSV manifests hold them."
        notices.append(Notice("unsupported", text))
