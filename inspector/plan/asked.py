"""What a user has asked for, kept apart from what padwise works out from it.

The config in use is `derive(clips, asked)`. So it depends on the user's choices alone, and nothing
that an earlier choice brought is left behind.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

from ..collate import CollateConfig, CollateError
from ..collate.clips import Clips
from .compare import with_edges, with_pool_size
from .offers import GAP, uses_parts_or_packing, with_rounding
from .presets import apply_preset
from .recommend import Recommendation, own_caps, rework, with_evaluation
from .recommend.batching import check_shapes

_CAPS = ("batching.batch_size", "batching.batch_seconds")
_WAY = ("batching.strategy", "batching.parts", "padding.to", "batching.drop_last")
_BUCKETS = ("batching.edges", "batching.num_buckets")
KEYS: dict[str, tuple[str, ...]] = {
    "length": ("length.max_seconds", "length.too_long", "items.ignore"),
    "caps": _CAPS,
    "batching": (*_WAY, *_BUCKETS, *_CAPS, "labels.width"),
    "edges": _BUCKETS,
    "to_edges": ("padding.to",),
    "pool": ("batching.pool_size",),
    "rounding": ("padding.multiple_of", "padding.gap"),
    "evaluation": ("length.evaluation",),
}
"""What can be left to padwise, with the keys that it then fills in. Recommend chooses the first
three. The next three belong to one strategy."""
_RECOMMENDED = frozenset({"length", "caps", "batching"})
_OF_A_STRATEGY = frozenset({"batching", "edges", "to_edges", "pool"})


@dataclass(frozen=True)
class Asked:
    own: CollateConfig
    """The user's own values, also of the keys that are derived for now."""
    derived: frozenset[str] = frozenset({"evaluation"})
    """Names in `KEYS`."""
    count: int | None = None
    """The number of buckets, or the size of the pools, that came with an adopted strategy."""
    max_shapes: int | None = None

    @classmethod
    def behind(cls, clips: Clips, config: CollateConfig, *, may_evaluate: bool) -> Self:
        """What must have been asked for, of a config that came whole, as from a file.

        A value counts as derived only if deriving it gives the very same config.
        """
        guesses: dict[str, dict[str, Any]] = {"evaluation": {}} if may_evaluate else {}
        if uses_parts_or_packing(config) and config.padding.multiple_of > 1:
            gap = config.padding.gap
            guesses["rounding"] = {"padding.multiple_of": 1, "padding.gap": gap * (gap != GAP)}
        if config.padding.to == "bucket":
            guesses["to_edges"] = {"padding.to": "longest"}
        asked = cls(config, frozenset())
        for name, unset in guesses.items():
            with suppress(CollateError):
                tried = cls(asked.own.updated(unset), asked.derived | {name})
                asked = tried if derive(clips, tried) == config else asked
        return asked

    @property
    def is_quick(self) -> bool:
        """Whether it can be derived without planning an epoch."""
        return self.max_shapes is None and self.derived <= {"evaluation", "to_edges", "pool"}

    @property
    def _has_fitted_pool(self) -> bool:
        return "pool" in self.derived and self.count is None

    @property
    def _keeps_its_way(self) -> bool:
        """Recommend leaves parts and packing as they are, unless the shapes are limited."""
        return uses_parts_or_packing(self.own) and not self.max_shapes

    def derived_keys(self) -> list[str]:
        names = self.derived | ({"batching"} if self.max_shapes else set())
        return [key for name in KEYS if name in names for key in KEYS[name]]

    def without(self, *names: str) -> Self:
        return replace(self, derived=self.derived - set(names))

    def changed(self, changes: Mapping[str, Any], shown: CollateConfig) -> Self:
        """With some keys set by hand, on the config `shown`. Raises `CollateError`."""
        asked, to = self, changes.get("padding.to")
        if changes.keys() & {"length.max_seconds", "length.too_long"} or to == "max_length":
            asked = asked._owning("length", shown)
        if "batching.strategy" in changes:
            asked = asked._ungrouped()
        elif "batching.parts" in changes or to == "packed":
            asked = replace(asked.without("batching"), max_shapes=None)
        elif changes.keys() & {"batching.drop_last", *_BUCKETS}:
            asked = asked._with_own_buckets(shown, "batching.drop_last" in changes)
        elif to not in (None, "max_length"):
            asked = replace(asked, max_shapes=None)
        if changes.get("batching.batch_seconds") and shown.batching.batch_size is None:
            changes = {"batching.batch_size": None, **changes}
        own = asked.own.updated(changes)
        taken = [
            name for name, keys in KEYS.items() if name != "batching" and changes.keys() & keys
        ]
        if "batching.num_buckets" in changes and "batching.edges" not in changes:
            taken.remove("edges")  # they are fitted to the new count
        if not uses_parts_or_packing(own):
            taken.append("rounding")
        is_counted = changes.keys() & {*_BUCKETS, "batching.pool_size"}
        return replace(asked.without(*taken), own=own, count=None if is_counted else asked.count)

    def with_fitted_edges(self, shown: CollateConfig) -> Self:
        asked = self._with_own_buckets(shown, False)
        return replace(asked, derived=asked.derived | {"edges"})

    def with_preset(self, name: str) -> Self:
        own = apply_preset(self.own, name)
        asked = self.without("rounding")
        if own.batching.strategy != self.own.batching.strategy and "batching" not in self.derived:
            asked = asked.without("edges", "to_edges", "pool")
        return replace(asked, own=own)

    def with_max_shapes(self, count: int | None) -> Self:
        check_shapes(count)
        return replace(self, max_shapes=count)

    def for_other_ways(self) -> Self:
        """What every way of batching is compared under: without what only this one brings."""
        asked = self.without("batching", "to_edges", "rounding")
        return replace(asked, own=_in_whole_rows(self.own), max_shapes=None)

    def adopting(
        self, way: CollateConfig, compared: CollateConfig, *, fits_pool: bool = False
    ) -> Self:
        """With the batching of `way`, which was made from the config `compared`.

        Its limits and caps become the user's own only if they differ from those compared.
        If `fits_pool`, its pools have the size that suits the clips, unless one was set before.
        """
        asked, batching = self._ungrouped(), way.batching
        values = _values(way, _WAY)
        for name in ("length", "caps"):
            if _values(way, KEYS[name]) != _values(compared, KEYS[name]):
                asked, values = asked.without(name), values | _values(way, KEYS[name])
        names, count = asked.derived - {"rounding"}, None
        if uses_parts_or_packing(way):
            names |= {"rounding"}
            if way.padding.gap > GAP:  # as far as a checked model's convolutions reach
                values["padding.gap"] = way.padding.gap
        if batching.strategy == "buckets":
            names, count = names | {"edges"}, batching.num_buckets
        elif batching.strategy == "pools":
            is_set = compared.batching.strategy == "pools" and not self._has_fitted_pool
            names |= {"pool"}
            count = None if fits_pool and not is_set else batching.pool_size
        return replace(asked, own=asked.own.updated(values), derived=names, count=count)

    def for_recommend(self) -> "Asked":
        """What Recommend starts from: without what it chose before, or will replace."""
        if self._keeps_its_way:
            return self.without(*_RECOMMENDED)
        return Asked(self.own, self.derived & {"evaluation"})

    def recommended(self, recommendation: Recommendation) -> "Asked":
        found, start = recommendation.config, self.for_recommend()
        keys = {key for group in KEYS.values() for key in group}
        if self._keeps_its_way:
            own = found.updated(_values(self.own, keys - set(KEYS["length"])))
            return replace(start, own=own, derived=start.derived | {"evaluation"})
        own = found.updated(_values(self.own, keys))
        if recommendation.is_models_choice:  # it may ask something of the training loop
            return Asked(own).adopting(found, own)
        names = {*_RECOMMENDED, "evaluation"} - ({"caps"} if own_caps(self.own) else set())
        names |= {"to_edges"} if own.padding.to != "max_length" else set()
        return Asked(own, frozenset(names), max_shapes=self.max_shapes)

    def _owning(self, name: str, shown: CollateConfig) -> Self:
        if name not in self.derived:
            return self
        return replace(self.without(name), own=self.own.updated(_values(shown, KEYS[name])))

    def _ungrouped(self) -> Self:
        return replace(self, derived=self.derived - _OF_A_STRATEGY, count=None, max_shapes=None)

    def _with_own_buckets(self, shown: CollateConfig, owns_padding: bool) -> Self:
        """Recommend's batching as the user's own, but for the edges, which go on being fitted."""
        asked = self
        if "batching" in self.derived or self.max_shapes:
            strategy, asked = shown.batching.strategy, self._ungrouped()
            own = _in_whole_rows(self.own).updated({"batching.strategy": strategy})
            asked = replace(asked, own=own)
            if strategy == "buckets":
                names = asked.derived | {"edges"}
                names |= {"to_edges"} if shown.padding.to == "bucket" else set()
                asked = replace(asked, derived=names, count=shown.batching.num_buckets)
        return asked._owning("to_edges", shown) if owns_padding else asked


def derive(clips: Clips, asked: Asked) -> CollateConfig:
    """The config that was asked for. Raises `CollateError` if its settings don't suit the clips."""
    config, names, shapes = asked.own, asked.derived, asked.max_shapes
    if shapes or names & _RECOMMENDED:
        length, caps = "length" in names, "caps" in names
        found = rework(clips, _in_whole_rows(config), length=length, caps=caps, max_shapes=shapes)
        chosen = replace(asked, derived=names & _RECOMMENDED)
        values = _values(found, chosen.derived_keys())
        if "batching" in names and not shapes and "to_edges" not in names:
            values["padding.to"] = to = _in_whole_rows(config).padding.to
            values["batching.drop_last"] &= to == found.padding.to
        config = config.updated(values)
    if not shapes:
        if "to_edges" in names and config.batching.strategy == "buckets":
            config = config.updated({"padding.to": "bucket"})
        if "edges" in names:
            config = with_edges(clips, config, asked.count)
        if "pool" in names:
            config = with_pool_size(clips, config, asked.count)
        if "rounding" in names:
            config = with_rounding(clips, config)
    return with_evaluation(clips, config) if "evaluation" in names else config


def provisional(asked: Asked, earlier: CollateConfig) -> CollateConfig:
    """What stands in while `derive` is at work: the user's values, and the `earlier` others."""
    try:
        return asked.own.updated(_values(earlier, asked.derived_keys()))
    except CollateError:
        return asked.own


def _in_whole_rows(own: CollateConfig) -> CollateConfig:
    """Without parts or packing. The multiple stays, since it is the user's."""
    to = "longest" if own.padding.to == "packed" else own.padding.to
    return own.updated({"batching.parts": 1, "padding.to": to})


def _values(config: CollateConfig, keys: Iterable[str]) -> dict[str, Any]:
    paths = {key: key.split(".") for key in keys}
    return {key: getattr(getattr(config, section), name) for key, (section, name) in paths.items()}
