"""The batching strategies side by side."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..collate import CollateConfig, CollateError
from ..collate.batching.schedule import Schedule
from ..collate.batching.strategies import STRATEGIES
from ..collate.clips import Clips, Source, clips_of
from ..collate.config.batching import Batching
from ..wording import counted
from .epoch import count_rows, estimate, plan_epoch, sample_of
from .figures import Figures
from .limits import round_up, tidy
from .offers import in_whole_rows, parts_and_packing, uses_parts_or_packing

GISTS = {
    "random": "Any clips together",
    "sorted": "Clips in order of length",
    "buckets": "Random batches within fixed ranges of length",
    "pools": "Random pools of clips, each sorted",
    "parts": "Each batch is cut by length into parts, whose gradients are added up",
    "packed": "Each batch is laid end to end in one row",
    "yours": "The buckets of this config, whose edges differ from those that pad least",
    "recommended": "Recommend's choice, with its limits and caps",
}
_REMARKS = {
    "random": " The most variety, and the most padding.",
    "sorted": " Little padding, but the same batches every epoch.",
    "buckets": " Other toolkits take its edges.",
    "pools": " They are cut where padding is least.",
    "packed": " The model must keep clips apart.",
}
ABOUT = {name: f"{gist}.{_REMARKS.get(name, '')}" for name, gist in GISTS.items()}
_SMALL_POOL = 300  # about ten batches of 32, for corpora too small for a tenth
_BUCKET_COUNTS = (2, 3, 5, 10, 20, 30, 50)  # around the 10 and 30 that Lhotse and NeMo default to


@dataclass(frozen=True)
class Choice:
    """One way to batch, with the complete config that adopts it."""

    name: str
    """Its key in `ABOUT`. No two rows of `compare` share one."""
    strategy: str
    detail: str
    """Its main setting in words, such as "10 buckets"."""
    config: CollateConfig
    figures: Figures
    linear: float
    """Compute relative to random batches, for a model whose work grows with the length."""
    attention: float
    """The same, for work that grows with the length's square."""
    is_own: bool
    """Whether this row stands for the config that was compared."""

    @classmethod
    def of(
        cls, name: str, config: CollateConfig, figures: Figures, random: Figures, is_own: bool
    ) -> Self:
        linear = figures.padded_seconds / (random.padded_seconds or 1)
        attention = figures.padded_squares / (random.padded_squares or 1)
        strategy, detail = config.batching.strategy, describe(config)
        return cls(name, strategy, detail, config, figures, linear, attention, is_own)


def with_edges(source: Source, config: CollateConfig, buckets: int | None = None) -> CollateConfig:
    """The config with the edges that pad this corpus least, so that they travel with it."""
    count = buckets or config.batching.num_buckets
    unfitted = {"batching.edges": None, "batching.num_buckets": count, "padding.to": "longest"}
    schedule = Schedule(source, config.updated(unfitted | {"batching.drop_last": False}))
    ruler = schedule.ruler
    edges = [tidy(samples, ruler.rate) for samples in schedule.rows.edges.tolist() if samples]
    return config.updated({"batching.edges": edges or None, "batching.num_buckets": count})


def with_pool_size(clips: Clips, config: CollateConfig, size: int | None = None) -> CollateConfig:
    """The config with pools of `size`, or unless it has its own, of a size that suits the clips."""
    usual = Batching().pool_size
    if size is None and config.batching.pool_size == usual:
        rows = count_rows(clips, config)
        # A corpus that fits in one pool is merely sorted.
        size = min(usual, int(round_up(max(rows / 10, min(rows / 2, _SMALL_POOL), 2), 2)))
    return config.updated({"batching.pool_size": size}) if size else config


def describe(config: CollateConfig) -> str:
    """A config's way of batching in a few words, such as "10 buckets"."""
    batching = config.batching
    words = {
        "buckets": counted(len(batching.edges or ()) or batching.num_buckets, "bucket"),
        "pools": f"pools of {batching.pool_size:,}",
    }.get(batching.strategy, batching.strategy)
    if batching.parts > 1:
        return f"{words}, in {batching.parts} parts"
    return f"{words}, packed" if config.padding.to == "packed" else words


def compare(
    source: Source,
    config: CollateConfig,
    *,
    exact: bool = True,
    world_size: int = 1,
    base: CollateConfig | None = None,
) -> list[Choice]:
    """Each strategy, then parts and packing, under the config's other settings.

    Unless `exact`, the figures are those of `estimate`. The other rows take their settings from
    `base`, if the config has some that were derived for its own way of batching.

    The buckets' edges are always fitted afresh. A config that has other edges in use gets a row of
    its own, named `yours`.

    >>> from inspector import CollateConfig, open_corpus
    >>> corpus = open_corpus("sample_data/speech")
    >>> [choice.name for choice in compare(corpus, CollateConfig())][:2]
    ['random', 'sorted']
    """
    clips = clips_of(source, config)
    rows = {strategy: _switched(clips, base or config, strategy) for strategy in STRATEGIES}
    own: str = config.batching.strategy
    rows |= parts_and_packing(clips, rows["random"])
    if uses_parts_or_packing(config):
        own = "packed" if config.padding.to == "packed" else "parts"
        rows[own] = config
    elif own != "buckets":
        rows[own] = config
    elif config.batching.edges and config != rows[own]:
        own, rows["yours"] = "yours", config
    return _choices(clips, list(rows.items()), exact, world_size, own)


def _under(config: CollateConfig, strategy: str) -> CollateConfig:
    """The config under a strategy, without the settings that belong to another one."""
    changes: dict[str, Any] = {"batching.strategy": strategy}
    if config.padding.to == "bucket" and config.batching.strategy == "buckets" != strategy:
        changes |= {"padding.to": "longest", "batching.edges": None}
        if config.batching.batch_seconds is not None:
            changes["batching.drop_last"] = False
    return in_whole_rows(config).updated(changes)


def _switched(clips: Clips, config: CollateConfig, strategy: str) -> CollateConfig:
    """The config under a strategy, with what it has not set for that one fitted to the corpus."""
    batching, switched = config.batching, _under(config, strategy)
    if strategy == "buckets":
        return with_edges(clips, switched, len(batching.edges or ()))
    is_new = strategy == "pools" != batching.strategy
    return with_pool_size(clips, switched) if is_new else switched


def tradeoffs(source: Source, config: CollateConfig) -> list[Choice]:
    """Points along each strategy's curve of padding against repeat rate."""

    def variant(strategy: str, **settings: Any) -> CollateConfig:
        changes = {f"batching.{key}": value for key, value in settings.items()}
        return _under(config, strategy).updated(changes)

    clips = clips_of(source, config)
    fitted_on = sample_of(clips, config)
    rows = count_rows(clips, config)
    sizes = np.geomspace(min(64, rows), min(rows, 50_000), 8)
    configs = [
        variant("random"),
        variant("sorted"),
        *(with_edges(fitted_on, variant("buckets"), count) for count in _BUCKET_COUNTS),
        *(variant("pools", pool_size=n) for n in sorted({int(round_up(s, 2)) for s in sizes})),
    ]
    return _choices(clips, [(each.batching.strategy, each) for each in configs], False, 1, None)


def _choices(
    clips: Clips,
    rows: list[tuple[str, CollateConfig]],
    exact: bool,
    world_size: int,
    own: str | None,
) -> list[Choice]:
    """Score configs against the first, which is the random one.

    Those that leave no batch, as many buckets can under `drop_last`, are left out, except the
    first and the one named `own`.
    """
    scored = []
    for name, each in rows:
        try:
            if exact:
                scored.append((name, each, plan_epoch(clips, each, world_size=world_size).figures))
            else:
                scored.append((name, each, estimate(clips, each)))
        except CollateError:
            if not scored or name == own:
                raise
    random = scored[0][2]
    return [Choice.of(name, each, figures, random, name == own) for name, each, figures in scored]
