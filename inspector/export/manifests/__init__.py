"""A corpus's clips as manifests for other tools, one for each split."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from ...collate import CollateConfig
from ...collate.config import check_config
from ...collate.notices import Notice
from ...corpus import Corpus, ScanOptions
from ...corpus.manifests.columns import USUAL_PREDICTIONS
from ...corpus.predictions import prediction_column
from ...corpus.problems import FIND_AUDIO
from ...corpus.reader import AUDIO_DECODER
from ...corpus.storage.listing import identity_of
from ...corpus.table import exact_seconds
from ...wording import counted, join_names
from ..errors import ExportError
from ..places import Claim, output_maker, write_files
from .kaldi import kaldi_files
from .lhotse import lhotse_files
from .tables import csv_files, nemo_files

FORMATS = {"nemo": nemo_files, "lhotse": lhotse_files, "kaldi": kaldi_files, "csv": csv_files}
"""Each takes a split's name, its clips, the extra columns, and a list to which it adds notices."""


@dataclass(frozen=True)
class Manifests:
    """`files` are contents by POSIX relative name, and `first` the first file of each split."""

    form: str
    files: dict[str, bytes] = field(repr=False)
    first: dict[str | None, str]
    count: int
    notices: list[Notice]
    corpus: Corpus = field(repr=False)

    @property
    def names(self) -> list[str]:
        """Each split's file or folder."""
        return [name.partition("/")[0] for name in self.first.values()]

    def write(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> list[Path]:
        """Write the files under `folder`, and return their paths. Raises `ExportError`."""
        home, maker = Path(folder).expanduser(), f"manifest-{self.form}"
        files = {home / name: data for name, data in self.files.items()}
        write_files(files, claim := Claim.of(self.corpus), overwrite=overwrite, maker=maker)
        written = {identity_of(each) for path in files for each in (path, path.parent)}
        found = home.glob("*/*" if self.form == "kaldi" else "*")
        others = set()
        for path in found:
            if identity_of(path) in written or output_maker(path) != maker:
                continue
            if path.parent != home and identity_of(path.parent) in written:
                claim.check([path])
                path.unlink()  # This table would describe the new utterances with old values.
            else:
                others.add(path.relative_to(home).parts[0])
        if others and (len(self.first) > 1 or not self.corpus.split_chosen):
            text = f"{home} also holds {join_names(sorted(others), 5)}, from an earlier run."
            self.notices.append(Notice("stale", f"{text} Remove what is not of these splits."))
        return list(files)


def make_manifests(corpus: Corpus, form: str, config: CollateConfig | None = None) -> Manifests:
    """The manifests of all clips but those that `config` excludes. Raises `ExportError`."""
    if form not in FORMATS:
        raise ExportError(f"There is no format {form!r}. Choose one of {', '.join(FORMATS)}.")
    if corpus.decoder != AUDIO_DECODER:
        held = "series" if corpus.is_series else "clips inside shards"
        raise ExportError(
            f"A manifest lists audio files, and {corpus.path} holds {held}. Write TFRecord "
            "shards instead, which hold the signals themselves."
        )
    if not corpus.clips["has_audio"].all():
        raise ExportError(f"A manifest lists audio files, and {corpus.path} has none.", FIND_AUDIO)
    clips, notices = _kept_clips(corpus, config)
    renamed = _prediction_names(corpus, notices)
    clips, extras = clips.rename(renamed), [renamed.get(n, n) for n in corpus.extra_columns]
    files: dict[str, bytes] = {}
    first: dict[str | None, str] = {}
    names: set[str] = set()
    for split in (*corpus.splits, None):
        if (part := clips.filter(pl.col("split").eq_missing(split))).height:
            name = re.sub(r"^\.|[^\w.-]", "_", split or ("unassigned" if corpus.splits else "all"))
            name = name[:50]
            while name.lower() in names:
                name += "_"
            names.add(name.lower())
            files |= (made := FORMATS[form](name, part, extras, notices))
            first[split] = next(iter(made))
    return Manifests(form, files, first, clips.height, list(dict.fromkeys(notices)), corpus)


def _prediction_names(corpus: Corpus, notices: list[Notice]) -> dict[str, str]:
    """New names for columns, under which the same predictions are found without being told."""
    extras, renamed = list(corpus.extra_columns), {}
    if (own := prediction_column(extras, corpus.options)) is None:
        return {}
    while (rival := prediction_column(extras, ScanOptions())) not in (own, None):
        extras.remove(rival)
        renamed[rival] = f"extra_{rival}"
        while renamed[rival] in corpus.extra_columns:
            renamed[rival] = f"extra_{renamed[rival]}"
    if rival is None:
        renamed[own] = USUAL_PREDICTIONS[0]
    notices += [Notice("renamed", f"The column {a} is written as {b}.") for a, b in renamed.items()]
    return renamed


def _kept_clips(corpus: Corpus, config: CollateConfig | None) -> tuple[pl.DataFrame, list[Notice]]:
    """With `at_offset` in seconds, which is null for a whole file, and with `at_channels`."""
    if config is not None:
        check_config(config)
    excluded, lost = corpus.match_ids(config.exclude if config else ())
    notices = []
    if lost:
        text = f"No clip matches {counted(len(lost), 'excluded id')}: {join_names(lost, 3)}."
        notices.append(Notice("unmatched", text))
    if leaked := int((corpus.leaked & ~excluded).sum()):
        text = f"{counted(leaked, 'training clip')}, whose audio an evaluation split has too"
        notices.append(Notice("leak", f"The manifests leave out {text}."))
    clips = corpus.clips.filter(~(excluded | corpus.leaked))
    if not clips.height:
        raise ExportError("No clip is left to write. Exclude fewer, or choose another split.")
    absent = {"at_start": pl.Int64, "at_channels": pl.String}.items()
    clips = clips.with_columns(pl.lit(None, t).alias(n) for n, t in absent if n not in clips)
    clips = clips.with_columns(at_offset=exact_seconds(clips["at_start"], clips["sample_rate"]))
    return clips.fill_nan(None), notices
