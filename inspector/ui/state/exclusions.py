"""Which clips Exclude takes, and which of a config's ids Include removes."""

import numpy as np
import polars as pl

from ...collate.arrays import Ints
from ...corpus import Corpus
from ...corpus.health.findings import Finding
from ...corpus.splits import training_and_evaluation


def rows_to_exclude(corpus: Corpus, finding: Finding) -> Ints:
    """The rows to exclude for a finding. Of copies across splits, one stays: that in the test split
    if there is one, or else in another for evaluation, so that scores remain comparable."""
    if finding.groups is None:
        return finding.indices
    training, evaluation = training_and_evaluation(corpus.splits)
    ranks = {name: rank for rank, name in enumerate(reversed(evaluation))}
    ranks |= dict.fromkeys(training, len(corpus.splits) + 1)
    splits = corpus.clips["split"].gather(finding.indices)
    rank = splits.replace_strict(ranks, default=len(corpus.splits), return_dtype=pl.Int64)
    order = np.lexsort((finding.indices, rank.to_numpy(), finding.groups))
    _, first = np.unique(finding.groups[order], return_index=True)
    return finding.indices[np.delete(order, first)]


def remove_ids(corpus: Corpus, saved: list[str], ids: list[str]) -> list[str]:
    """The saved ids, less any that mean one of the clips `ids`.

    Ids that were saved from another folder are spelled differently. They can only be matched
    together, so if one of them must go, all are rewritten as this corpus spells them.
    """
    meant, stray = corpus.match_ids(saved)
    removed = corpus.clips["id"].is_in(pl.Series(ids, dtype=pl.String).implode()).to_numpy()
    if not meant[removed].any():
        return saved
    return [*corpus.clips["id"].filter(meant & ~removed), *stray]
