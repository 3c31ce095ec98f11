"""Labels that are spelt in several ways, or that a clip's length gives away."""

import re
import unicodedata
from collections import defaultdict

import numpy as np
import polars as pl

from .evidence import Evidence, evidence, quoted

# On FSDD, where this must not fire, length removes under a tenth of the errors.
_LEAST_SKILL = 0.4  # the share of the errors of always guessing the commonest label that go
_LEAST_F1 = 0.85  # for one label alone to count as given away
_LEAST_Z = 4.0  # standard errors above guessing, so that a small corpus doesn't fire by chance
_FEWEST_CLIPS = 20
_MOST_CLASSES = 5000
_MOST_BINS = 512

# A sign, a decimal point, a separator between digits or a sharp changes what a label means.
_MEANINGFUL = re.compile(r"^[-.](?=\d)|(?<=\d)[\W_](?=\d)|#|(?<=^\w)-$")


def are_classes(labels: pl.Series) -> bool:
    """False for scores and names, of which nearly every clip has its own."""
    distinct = labels.drop_nulls().n_unique()
    return distinct <= max(2 * _FEWEST_CLIPS, (len(labels) - labels.null_count()) / 2)


def _plain(label: str) -> str:
    label = unicodedata.normalize("NFKC", label).casefold().strip()
    kept = {match.start() for match in _MEANINGFUL.finditer(label)}
    return "".join(
        character
        for at, character in enumerate(label)
        if at in kept or unicodedata.category(character)[0] not in "PZC"
    )


def variants(clips: pl.DataFrame) -> Evidence | None:
    """The clips with any but the commonest spelling of their label."""
    if not are_classes(clips["label"]):
        return None
    counts = clips["label"].drop_nulls().value_counts()
    spellings = defaultdict(list)
    for label in counts.sort("count", "label", descending=[True, False])["label"]:
        spellings[_plain(label) or label].append(label)
    usual = {rare: found[0] for found in spellings.values() for rare in found[1:]}
    if not usual:
        return None
    first, *others = (found for found in spellings.values() if found[1:])
    more = f", and so do {len(others):,} more sets of labels" if others[1:] else ""
    more = more or (f", and so do {quoted(others[0])}" if others else "")
    fact = f"The labels {quoted(first)} look like one{more}."
    detail = pl.format("“{}”, elsewhere “{}”", "label", pl.col("label").replace(usual))
    return evidence(fact, clips.filter(pl.col("label").is_in(list(usual))), detail)


def told_by_length(clips: pl.DataFrame) -> Evidence | None:
    """Guess each clip's label as the commonest among the other clips of about its length."""
    clips = clips.drop_nulls("label")
    names, total = clips["label"].unique().sort(), clips.height
    if total < _FEWEST_CLIPS or not 2 <= len(names) <= min(_MOST_CLASSES, total / 4):
        return None
    labels = clips["label"].cast(pl.Enum(names)).to_physical().cast(pl.Int64).to_numpy()
    seconds = clips["seconds"].to_numpy()
    count = int(min(max(np.sqrt(total), 3 * len(names)), total / 4, _MOST_BINS))
    marks, repeats = np.unique(
        np.sort(seconds)[np.arange(count) * total // count], return_counts=True
    )
    # A length that very many clips have exactly, such as a fixed one, gets a bin of its own.
    edges = np.union1d(marks, np.nextafter(marks[repeats > 1], np.inf))
    bins = np.searchsorted(edges, seconds, "right")
    table = np.bincount(bins * len(names) + labels, minlength=(len(edges) + 1) * len(names))
    table = table.reshape(-1, len(names))
    guesses, (second, top) = table.argmax(axis=1), np.sort(table)[:, -2:].T
    right = (guesses[bins] == labels) & (top - 1 > second)[bins]  # without its own vote

    sizes = table.sum(axis=0)
    accuracy, chance = right.mean(), sizes.max() / total
    claimed = np.bincount(guesses[bins], minlength=len(names))
    f1 = 2 * np.bincount(labels[right], minlength=len(names)) / (claimed + sizes)
    marked = np.flatnonzero((f1 >= _LEAST_F1) & (sizes >= _FEWEST_CLIPS) & (sizes < total / 2))
    error = np.sqrt(chance * (1 - chance) / total)
    if accuracy - chance >= max(_LEAST_SKILL * (1 - chance), _LEAST_Z * error):
        fact = (
            f"Length alone predicts the label of {accuracy:.0%} of the clips, where the commonest "
            f"label has {chance:.0%}."
        )
    elif marked.size:
        fact = (
            f"Length alone picks out the clips labelled {quoted(names.gather(marked).to_list())}."
        )
        right &= np.isin(labels, marked)
    else:
        return None
    detail = pl.format("At {} {}, most clips are “{}”", pl.col("seconds").round(2), "unit", "label")
    return evidence(fact, clips.filter(right), detail)
