"""Lengths + config -> the cuts and batches of any epoch. The loaders and the plan all run this."""

from collections.abc import Callable, Collection
from functools import cached_property
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Bools, Floats, Ints
from ..config import CollateConfig
from ..cuts import Cut, Cuts, StepTotals, place, window_count
from ..errors import CollateError
from ..ruler import Ruler
from .draws import Draws
from .epoch import Epoch
from .partition import Caps
from .parts import cheapest_parts, regroup_small_steps, top_up
from .ranks import even_out, step_order
from .selection import DROPPED_BY, Fate, fates, in_effect, listed, too_long_to_evaluate
from .strategies import STRATEGIES, Grouping, Rows, fixed_shapes

MAX_WORLD_SIZE = 1 << 16  # a judgement, above any cluster, to catch a mistaken argument
MAX_WINDOWS = 50_000_000  # in an epoch: 14,000 hours in windows of a second


class Schedule:
    """Decides which clips are kept, and cuts and batches them as a function of seed and epoch.

    Args:
        seconds: Each clip's stored length.
        rate: The rate of the batches, or None if nothing says.
        label_lengths: Each clip's tokens plus adjacent repeats, for `ctc.drop`.
        excluded: A mask of the excluded clips, if it is more than the ids that the config lists.
        sound: Where each clip's sound starts and stops, in samples, for `audio.trim_db`.
        count_tokens: Gives each clip's tokens, for the totals that parts carry.

    Raises:
        CollateError: Nothing is kept, or a clip alone exceeds the budget.
    """

    def __init__(
        self,
        seconds: ArrayLike,
        config: CollateConfig,
        *,
        rate: float | None,
        ids: Collection[object] | None = None,
        label_lengths: ArrayLike | None = None,
        train: bool = True,
        excluded: Bools | None = None,
        sound: tuple[Ints, Ints] | None = None,
        count_tokens: Callable[[], Ints] | None = None,
    ) -> None:
        self.config = config = in_effect(config, train)
        self.train = train
        self.seconds = _checked(seconds)
        _check_extras(len(self.seconds), config, ids, label_lengths)
        self._ids, self._count_tokens = ids, count_tokens
        self._draws = Draws(ids, len(self.seconds), config.batching.seed)
        self.ruler = ruler = Ruler(config, rate)
        if self.seconds.max() * ruler.rate > 2**62:
            raise CollateError(
                f"A length of {self.seconds.max():g} s is too large. Give lengths in seconds."
            )
        self.samples = ruler.samples(self.seconds)
        """Each clip's length after trimming, and before any change of speed or crop."""
        self.trim_starts = np.broadcast_to(np.int64(0), self.samples.shape)
        if sound is not None:
            self.trim_starts, self.samples = ruler.trimmed(self.samples, sound)
        if excluded is None and ids is not None:
            excluded = listed(ids, config)
        self._label_lengths = None if label_lengths is None else np.asarray(label_lengths)
        self.fates = fates(self.samples, ruler, excluded, label_lengths)
        self.kept = np.flatnonzero(self.fates <= Fate.CROPPED)
        self._check_kept()

        self.caps = Caps.of(ruler)
        self._all_kept = len(self.kept) == len(self.samples)  # which saves copies of large arrays
        clips = self.kept
        lengths = ruler.cropped(self.samples if self._all_kept else self.samples[clips])
        if config.length.has_windows:
            owners, _, lengths = place(self.samples[self.kept], ruler, None)
            clips = clips[owners]
        self.rows = self._rows(lengths)
        """The rows at speed 1, with windows that begin where their clips do."""
        if config.padding.to == "bucket" and not ruler.edges.size:
            ruler.edges = self.rows.edges
            self.rows = self._rows(lengths)
        self._check_budget(clips)

    @property
    def varies(self) -> bool:
        """Whether the rows' lengths differ from epoch to epoch."""
        return self.train and (self.config.length.has_windows or bool(self.config.augment.speeds))

    def longest_seconds(self) -> float:
        """A bound on the length of any cut in any epoch."""
        slowest = min((*self.config.augment.speeds, 1))
        longest = np.rint(self.samples[self.kept].max(keepdims=True) / slowest).astype(np.int64)
        return float(self.ruler.cropped(longest)[0] / self.ruler.rate)

    def name(self, clip: int) -> str:
        """How a message refers to a clip."""
        if self._ids is None:
            return f"clip {clip}"
        id_ = next(islice(self._ids, clip, None))
        return f"clip {id_ if isinstance(id_, int) else repr(str(id_))}"

    def cuts(self, epoch: int = 0, clips: ArrayLike | None = None) -> Cuts:
        """An epoch's cuts in the order of the clips: all that are kept, or some of those."""
        chosen = self.kept if clips is None else np.asarray(clips, np.int64)
        speeds = self._speeds(chosen, epoch)
        samples = np.rint(self.samples[chosen] / speeds).astype(np.int64)
        draws, length = None, self.config.length
        if self.train and length.has_windows:
            draws = self._draws.uniform(chosen, epoch, "phase")
        elif self.train and length.too_long == "random_crop":
            draws, is_long = np.zeros(len(chosen)), samples > self.ruler.cropped(samples)
            draws[is_long] = self._draws.for_crops(chosen[is_long], epoch)
        owners, starts, lengths = place(samples, self.ruler, draws)
        chosen, speeds = chosen[owners], speeds[owners]
        starts = self.trim_starts[chosen] + (starts * speeds).astype(np.int64)
        return Cuts(chosen, starts, lengths, speeds, self._draws.repeats[chosen])

    def epoch(self, number: int, world_size: int = 1, *, salt: int | None = None) -> Epoch:
        """The batches of all ranks. With `train=False` every epoch is the same.

        `salt` gives another order, for each pool of a stream.
        """
        if not 1 <= world_size <= MAX_WORLD_SIZE:
            raise CollateError(f"The world size is {world_size}; give 1 to {MAX_WORLD_SIZE}.")
        batching, number = self.config.batching, number if self.train else 0
        rng = np.random.default_rng([number, batching.seed, *([] if salt is None else [salt])])
        cuts = self.cuts(number) if self.varies or self.config.length.has_windows else None
        rows = self._rows(cuts.length) if cuts is not None and self.varies else self.rows
        in_order = not self.train and batching.strategy == "random"
        order, sizes = self._steps(rows, None if in_order else rng, world_size)
        if not in_order or world_size > 1:
            padded = self.ruler.padded_batches(rows.samples[order], sizes).astype(float)
            areas = padded if self.ruler.packed else padded * sizes
            order, sizes = _reordered(order, sizes, step_order(areas, world_size, rng))
        if (parts := batching.parts) > 1:
            order = order[
                np.lexsort((rows.samples[order], np.repeat(np.arange(len(sizes)), sizes)))
            ]
            rounded = self.ruler.config.padding.multiple_of > 1
            sizes = cheapest_parts(rows.padded[order], sizes, self.caps, parts, rounded).ravel()
            turns = np.arange(len(sizes)).reshape(-1, world_size, parts).transpose(0, 2, 1)
            order, sizes = _reordered(order, sizes, turns.ravel())
        if cuts is None:
            clips = order if self._all_kept else self.kept[order]
        else:
            clips = cuts.clip[order]
        lengths = rows.samples[order]
        return Epoch(
            clips,
            lengths,
            sizes,
            self.ruler.padded_batches(lengths, sizes),
            lambda: (self.cuts(number) if cuts is None else cuts)[order],
            number,
            world_size,
            parts,
            self.ruler.packed,
            order if self.config.length.has_windows else None,
        )

    def batch(self, epoch: Epoch, number: int) -> list[Cut]:
        """The cuts of one batch, with all that building it needs to know."""
        totals = None
        if epoch.parts > 1:
            stride = epoch.world_size
            first = number - number // stride % epoch.parts * stride
            step = np.r_[tuple(epoch.span(first + part * stride) for part in range(epoch.parts))]
            totals = StepTotals(
                len(step),
                int(self.ruler.positions(epoch.lengths[step]).sum()),
                int(self._tokens[epoch.clips[step]].sum()),
            )
        return epoch.cuts[epoch.span(number)].listed(
            epoch.number, int(epoch.padded[number]), totals
        )

    @cached_property
    def _tokens(self) -> Ints:
        return self._count_tokens() if self._count_tokens else np.zeros_like(self.samples)

    def _rows(self, lengths: Ints) -> Rows:
        full = self.config.batching.drop_last and self.train
        return Rows(lengths, self.ruler.padded(lengths), self.ruler, self.caps, full)

    def _speeds(self, clips: Ints, epoch: int) -> Floats:
        """Each clip's drawn speed, or 1 where that would drop it or overrun a limit."""
        choices, ruler = np.array(self.config.augment.speeds), self.ruler
        if not choices.size:
            return np.ones(len(clips))
        speeds = choices[(self._draws.uniform(clips, epoch, "speed") * len(choices)).astype(int)]
        samples = np.rint(self.samples[clips] / speeds).astype(np.int64)
        needed = None if self._label_lengths is None else self._label_lengths[clips]
        padded = ruler.padded(ruler.cropped(samples))
        fits = fates(samples, ruler, None, needed) <= Fate.CROPPED
        fits &= self.caps.fitting(padded) > 0
        if self.config.padding.to == "bucket" and ruler.max_samples is None:
            fits &= samples <= ruler.edges[-1]  # or it would add a shape of its own
        return np.where(fits, speeds, 1.0)

    def _steps(self, rows: Rows, rng: np.random.Generator | None, world_size: int) -> Grouping:
        """Group the rows into a number of steps that the ranks can share."""
        batching = self.config.batching
        if rng is None:
            order, sizes = rows.filled([np.arange(len(rows.samples))])
        elif rows.full_batches and self.caps.positions is not None:
            order, sizes = fixed_shapes(rows, rng)
        else:
            order, sizes = STRATEGIES[batching.strategy](rows, rng)
        if batching.parts > 1:
            order, sizes = regroup_small_steps(order, sizes, batching.parts)
        if not rows.full_batches:
            order, sizes = even_out(order, sizes, rows.padded, world_size)
        if len(sizes) < world_size:
            left = f"fewer full batches than the {world_size} ranks" if len(sizes) else "no batch"
            cap = "batch_size" if batching.batch_size else "batch_seconds"
            raise NothingToBatch(
                f"batching.drop_last leaves {left} (clips kept: {len(self.kept):,}). "
                f"Lower batching.{cap}, or unset drop_last.",
                self,
            )
        return top_up(order, sizes, batching.parts)

    def _check_kept(self) -> None:
        length = self.config.length
        if not self.train and length.evaluation == "whole":
            for clip in np.flatnonzero(self.fates == Fate.TOO_LONG)[:1].tolist():
                raise too_long_to_evaluate(self.name(clip), self.seconds[clip], self.config)
        if not self.kept.size:
            keys = ", ".join(DROPPED_BY[Fate(fate)] for fate in np.unique(self.fates))
            raise NothingToBatch(
                f"The config drops all {len(self.seconds):,} clips, which last from "
                f"{self.seconds.min():g} to {self.ruler.words(self.seconds.max())}. Loosen {keys}.",
                self,
            )
        if length.has_windows:
            count = window_count(self.samples[self.kept], self.ruler).sum(dtype=float)
            if count > MAX_WINDOWS:
                raise CollateError(
                    f"An epoch would have {count:,.0f} windows, and the limit is {MAX_WINDOWS:,}. "
                    "Raise length.max_seconds, or lower length.overlap_seconds."
                )

    def _check_budget(self, clips: Ints) -> None:
        padded, config, words = self.rows.padded, self.config, self.ruler.words
        if not (count := int((self.caps.fitting(padded) == 0).sum())):
            return
        longest = float(self.ruler.seconds(self.caps.cost(padded.max())))
        some = "1 clip alone exceeds" if count == 1 else f"{count:,} clips alone exceed"
        counted = " and weighed by batching.quadratic_seconds" if self.caps.quadratic else ""
        remedy = "set a lower length.max_seconds to crop or drop such clips"
        if not self.train and config.length.evaluation == "whole" and not config.length.has_windows:
            remedy = 'set length.evaluation to "same", under which length.max_seconds applies'
        raise CollateError(
            f"{some} batching.batch_seconds ({words(config.batching.batch_seconds or 0)}): "
            f"{self.name(int(clips[padded.argmax()]))} takes {words(longest)} once padded"
            f"{counted}. "
            f"Raise batch_seconds to {np.ceil(longest * 100) / 100:g} or more, or {remedy}."
        )


class NothingToBatch(CollateError):
    """Every clip is dropped, or `drop_last` leaves too few. A stream then reads on."""

    def __init__(self, message: str, schedule: Schedule | None = None) -> None:
        super().__init__(message)
        self.schedule = schedule


def _reordered(order: Ints, sizes: Ints, batches: Ints) -> Grouping:
    """The same batches, in the order of `batches`."""
    starts, sizes = (np.cumsum(sizes) - sizes)[batches], sizes[batches]
    places = np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
    places += np.arange(len(places), dtype=np.min_scalar_type(-len(places)))
    return order[places], sizes


def _checked(seconds: ArrayLike) -> Floats:
    try:
        values = np.asarray(seconds, dtype=np.float64)
    except (TypeError, ValueError):
        values = np.empty((0, 0))
    if values.ndim != 1:
        raise CollateError(
            "Give one length in seconds per clip, such as measure_lengths(dataset, config) returns."
        )
    if not values.size:
        raise CollateError("There are no clips to batch: the list of lengths is empty.")
    if (bad := np.flatnonzero(~(np.isfinite(values) & (values >= 0)))).size:
        raise CollateError(
            f"Clip {bad[0]} has the length {values[bad[0]]}. Lengths are seconds, from 0 up."
        )
    return values.copy() if values.flags.writeable else values


def _check_extras(
    count: int,
    config: CollateConfig,
    ids: Collection[object] | None,
    label_lengths: ArrayLike | None,
) -> None:
    if config.exclude and ids is None:
        raise CollateError(
            "The config excludes clips by id, and no ids were given. "
            "Pass ids=[...] to BatchSampler, or give each item an `id`."
        )
    if config.ctc.drop and label_lengths is None:
        raise CollateError(
            "ctc.drop needs each clip's tokens, and none were given. Set labels.kind to "
            '"characters" or "words", or pass label_lengths=[...] to BatchSampler.'
        )
    given = {
        "ids": count if ids is None else len(ids),
        "label_lengths": count if label_lengths is None else np.size(label_lengths),
    }
    for name, size in given.items():
        if size != count:
            raise CollateError(f"There are {count:,} lengths and {size:,} {name}. Give one a clip.")
