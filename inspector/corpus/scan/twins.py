"""Noticing one utterance that is in a folder twice, where no manifest chooses between them."""

from __future__ import annotations

import polars as pl

from ...wording import counted
from ..context import Scan
from ..naming import folder_of, name_of, stem_of

_MICROPHONE = r"(?i)[-_. ](?:mic|ch|channel)[-_]?\d{1,2}(\.\w+)$"
_COPY = r"(?i)(?: \(\d\)|(?: -)? copy(?: \(?\d\)?)?)(\.\w+)$"


def note_twins(scan: Scan, clips: pl.DataFrame) -> None:
    """Name twins by microphone, by a file manager's copy, or in another format or rate."""
    id_, length = pl.col("id"), pl.col("seconds").round(1)
    bare = stem_of(name_of(id_))
    kinds = []
    if clips["id"].str.contains(_MICROPHONE).any():
        kinds.append(
            ("from another microphone or channel", [id_.str.replace(_MICROPHONE, "${1}")], id_)
        )
    if clips["id"].str.contains(_COPY).any():
        kinds.append(("as a copy", [id_.str.replace(_COPY, "${1}"), pl.col("frames")], id_))
    if clips["id"].str.tail(4).n_unique() > 1:
        kinds.append(("in another format", [folder_of(id_) + bare], id_))
        kinds.append(("in another format", [bare, length], id_.str.tail(4).str.to_lowercase()))
    if clips["sample_rate"].n_unique() > 1:
        kinds.append(("at another rate", [bare, length], pl.col("sample_rate")))
    for how, same, differing in kinds:
        table = clips.select(
            id_,
            same=pl.struct(k.alias(str(n)) for n, k in enumerate(same)).hash(),
            differing=differing,
        )
        table = table.filter(pl.col("same").is_duplicated()).unique(
            ["same", "differing"], maintain_order=True
        )
        twins = table.with_columns(first=id_.first().over("same")).filter(id_ != pl.col("first"))
        if twins.height:
            scan.note(
                f"For {counted(twins.height, 'clip')}, the same audio seems to be here {how}, as "
                f"{twins['first'][0]} and {twins['id'][0]} are. It is counted twice: to keep one, "
                "exclude the other, or open a folder or a table that holds only one.",
                "guess",
                topic=how,
            )
