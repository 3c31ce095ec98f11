"""Noticing one utterance that is in a folder twice, where no manifest chooses between them."""

from __future__ import annotations

import polars as pl

from ...wording import counted
from ..context import Scan
from ..twins import twins_by_name


def note_twins(scan: Scan, clips: pl.DataFrame) -> None:
    """Name twins by microphone, by a file manager's copy, or in another format or rate."""
    id_ = pl.col("id")
    for how, table in twins_by_name(clips):
        table = table.unique(["same", "differing"], maintain_order=True)
        twins = table.with_columns(first=id_.first().over("same")).filter(id_ != pl.col("first"))
        scan.note(
            f"For {counted(twins.height, 'clip')}, the same audio seems to be here {how}, as "
            f"{twins['first'][0]} and {twins['id'][0]} are. It is counted twice: to keep one, "
            "exclude the other, or open a folder or a table that holds only one.",
            "guess",
            topic=how,
        )
