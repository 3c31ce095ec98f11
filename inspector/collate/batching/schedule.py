"""Clips + config -> the cuts and batches of any epoch. The loaders and the plan all run this."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Ints
from ..clips import Source, clips_of
from ..clips.labels import check_labels, has_transcript, label_lengths
from ..clips.table import Progress, distinct_values
from ..config import CollateConfig
from ..cuts import Cut, Cuts, StepTotals, window_count, windows
from ..errors import CollateError
from ..labels.frames import first_label_at, label_spacing
from ..padding import offsets
from .draws import Draws
from .epoch import Epoch
from .partition import Caps
from .parts import cheapest_parts, regroup_small_steps, top_up
from .ranks import even_out, step_order
from .resampling import Resampling, timeline
from .selection import DROPPED_BY, UNFIT, Fate, Selection
from .strategies import STRATEGIES, Grouping, Rows, fixed_shapes

MAX_WORLD_SIZE = 1 << 16  # above any cluster, to catch a mistaken argument
MAX_WINDOWS = 50_000_000  # in an epoch: 14,000 hours in windows of a second


class Schedule(Selection):
    """Cuts and batches the kept clips of any source, as a function of the seed and the epoch.

    Raises:
        CollateError: Anything in the config that would make a loader fail, at once or midway.
    """

    def __init__(
        self,
        source: Source,
        config: CollateConfig,
        *,
        train: bool = True,
        progress: Progress | None = None,
    ) -> None:
        super().__init__(clips_of(source, config), config, train=train, progress=progress)
        config, ruler = self.config, self.ruler
        self._draws = Draws(self.clips.ids, config.batching.seed)
        self._check_kept()
        self.resampling = None
        if train and (
            config.sampling.balance or config.sampling.weights or self.clips.member_weights
        ):
            self.resampling = Resampling(
                self.clips, self.kept, config.sampling, config.batching.seed
            )
        self.caps = Caps.of(ruler)
        self._all_kept = len(self.kept) == len(self.samples)  # which saves copies of large arrays
        clips = self.kept
        lengths = self.lengths if self._all_kept else self.lengths[clips]
        if config.length.has_windows:
            owners, _, lengths = windows(self.samples[self.kept], ruler, None)
            clips = clips[owners]
        self.rows = self._rows(lengths)
        """The rows at speed 1, with windows that begin where their clips do."""
        if config.padding.to == "bucket" and not ruler.edges.size:
            ruler.edges = self.rows.edges
            self.rows = self._rows(lengths)
        self._check_budget(clips)
        self._check_shapes()
        check_labels(self.clips, self.fates <= Fate.CROPPED, config.labels)

    @property
    def varies(self) -> bool:
        """Whether the rows' lengths differ from epoch to epoch."""
        config = self.config
        return self.train and any(
            (config.length.has_windows, config.augment.speeds, self.resampling)
        )

    @property
    def has_equal_epochs(self) -> bool:
        """Whether every epoch is sure to have as many steps, without planning them."""
        batching = self.config.batching
        counts_clips = batching.batch_seconds is None and batching.strategy != "pools"
        return not self.train or (counts_clips and not self.varies)

    def longest_seconds(self) -> float:
        """A bound on the length of any cut in any epoch."""
        slowest = min((*self.config.augment.speeds, 1))
        longest = np.rint(self.lengths[self.kept].max(keepdims=True) / slowest).astype(np.int64)
        return float(self.ruler.cropped(longest)[0] / self.ruler.rate)

    def drawn(self, epoch: int) -> tuple[Ints, Ints | None]:
        """The clips that an epoch holds, and if they are resampled, which of its copies each is."""
        if self.resampling is None:
            return self.kept, None
        clips = np.repeat(self.kept, self.resampling.copies(epoch))
        return clips, _places_in_runs(clips)

    def cuts(self, epoch: int = 0, clips: ArrayLike | None = None) -> Cuts:
        """An epoch's cuts in the order of the clips: all that it holds, or those of some clips."""
        chosen, copies = self.drawn(epoch) if clips is None else (np.asarray(clips, np.int64), None)
        speeds, draws, length = self._speeds(chosen, epoch, copies), None, self.config.length
        if self.train and length.has_windows:
            draws = self._draws.uniform(chosen, epoch, "phase", copies)
        elif self.train and length.too_long == "random_crop":
            samples = np.rint(self.samples[chosen] / speeds).astype(np.int64)
            draws, is_long = np.zeros(len(chosen)), samples > self.ruler.cropped(samples)
            if copies is None:
                draws[is_long] = self._draws.for_crops(chosen[is_long], epoch)
            else:
                draws = self._draws.uniform(chosen, epoch, "crop", copies)
        repeats = self._draws.repeats[chosen]
        if copies is not None:
            repeats += copies * (self._draws.repeats.max() + 1)
        return self.cut(chosen, speeds, draws, repeats)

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
        if cuts is not None and self.resampling is not None:
            rows = self._spread(rows, cuts, rng)
        in_order = not self.train and batching.strategy == "random"
        order, sizes = self._steps(rows, None if in_order else rng, world_size)
        repeated = 0 if rows.full_batches else len(order) - len(rows.samples)
        if repeated and not self.train:  # rather, each row comes alone, and a few batches are empty
            order, sizes, repeated = np.arange(len(rows.samples)), np.ones_like(rows.samples), 0
        else:
            shuffler = None if in_order and world_size == 1 else rng
            order, sizes = self._arrange_steps(rows, order, sizes, shuffler, world_size)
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
            partial(self._cuts_in_order, cuts, number, order),
            number,
            world_size,
            batching.parts,
            self.ruler.packed,
            order if self.config.length.has_windows else None,
            repeated,
        )

    def batch(self, epoch: Epoch, number: int) -> list[Cut]:
        """The cuts of one batch, with all that building it needs to know.

        A batch past the last is one that has no rows, and gets a filler.
        """
        totals = self._step_totals(epoch, number) if epoch.parts > 1 else None
        own = min(number, len(epoch) - 1)
        cuts = epoch.cuts[epoch.span(own)].to_list(epoch.number, int(epoch.padded[own]), totals)
        return cuts if own == number else [cuts[0]._replace(is_filler=True)]

    def _step_totals(self, epoch: Epoch, number: int) -> StepTotals:
        stride, labels = epoch.world_size, self.config.labels
        first = number - number // stride % epoch.parts * stride
        clips = positions = tokens = 0
        for part in range(first, min(first + epoch.parts * stride, len(epoch)), stride):
            lengths = self.ruler.positions(epoch.lengths[epoch.span(part)])
            counts = label_lengths(self.clips, labels)[epoch.clips[epoch.span(part)]].clip(0)
            if labels.per_frame:
                starts = offsets(lengths, int(epoch.padded[part]), self.config.padding.side)
                spacing = (self.ruler.hop, label_spacing(labels, self.ruler.rate, self.ruler.hop))
                first_label, stop = first_label_at(np.stack([starts, starts + lengths]), *spacing)
                counts = (counts > 0) * (stop - first_label)
            clips, positions = clips + len(lengths), positions + int(lengths.sum())
            tokens += int(counts.sum())
        return StepTotals(clips, positions, tokens)

    def _spread(self, rows: Rows, cuts: Cuts, rng: np.random.Generator) -> Rows:
        """The rows with an order that keeps the copies of each clip apart."""
        copies = cuts.repeat // (self._draws.repeats.max() + 1)
        if not copies.any():
            return rows
        counts = np.zeros(len(self.samples), np.int64)
        counts[cuts.clip] = copies + 1  # its last copy comes last
        # The windows of one copy each get a phase of their own, by steps of the golden ratio.
        window = _places_in_runs(cuts.clip * (copies.max() + 1) + copies)
        phases = (rng.random(len(counts))[cuts.clip] + 0.618034 * window) % 1
        order = timeline(copies, counts[cuts.clip], phases)
        return replace(rows, timeline=order, copies=counts[cuts.clip])

    def _arrange_steps(
        self, rows: Rows, order: Ints, sizes: Ints, rng: np.random.Generator | None, world_size: int
    ) -> Grouping:
        """The steps shuffled and dealt to the ranks, and each cut into its parts."""
        if rng is not None:
            padded = self.ruler.padded_batches(rows.samples[order], sizes).astype(float)
            areas = padded if self.ruler.packed else padded * sizes
            order, sizes = _reordered(order, sizes, step_order(areas, world_size, rng))
        if (parts := self.config.batching.parts) > 1:
            order = order[
                np.lexsort((rows.samples[order], np.repeat(np.arange(len(sizes)), sizes)))
            ]
            rounded = self.ruler.config.padding.multiple_of > 1
            sizes = cheapest_parts(rows.padded[order], sizes, self.caps, parts, rounded).ravel()
            turns = np.arange(len(sizes)).reshape(-1, world_size, parts).transpose(0, 2, 1)
            order, sizes = _reordered(order, sizes, turns.ravel())
        return order, sizes

    def _cuts_in_order(self, cuts: Cuts | None, epoch: int, order: Ints) -> Cuts:
        return (self.cuts(epoch) if cuts is None else cuts)[order]

    def _rows(self, lengths: Ints) -> Rows:
        full = self.config.batching.drop_last and self.train
        return Rows(lengths, self.ruler.padded(lengths), self.ruler, self.caps, full)

    def _speeds(self, clips: Ints, epoch: int, copies: Ints | None) -> Floats:
        """Each clip's drawn speed, or 1 where that would drop it, cut its transcript or overrun."""
        choices, ruler = np.array(self.config.augment.speeds), self.ruler
        if not choices.size:
            return np.ones(len(clips))
        speeds = choices[
            (self._draws.uniform(clips, epoch, "speed", copies) * len(choices)).astype(int)
        ]
        samples = np.rint(self.samples[clips] / speeds).astype(np.int64)
        padded = ruler.padded(ruler.cropped(samples))
        fates = self._fates(samples, clips)
        fits = fates <= Fate.CROPPED
        if (is_newly_cut := fits & (fates > self.fates[clips])).any():
            fits &= ~(is_newly_cut & has_transcript(self.clips, self.config)[clips])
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
        if not self.kept.size:
            fates = [Fate(fate) for fate in np.unique(self.fates)]
            keys = ", ".join(DROPPED_BY[fate] for fate in fates if fate in DROPPED_BY)
            remedy = f" Loosen {keys}." if keys else ""
            why = "".join(f" Clips are left out since {UNFIT[f]}." for f in fates if f in UNFIT)
            raise NothingToBatch(
                f"The config drops all {len(self.seconds):,} clips, which last from "
                f"{self.seconds.min():g} to {self.ruler.format_length(self.seconds.max())}.{why}"
                f"{remedy}",
                self,
            )
        if self.config.length.has_windows:
            count = window_count(self.samples[self.kept], self.ruler).sum(dtype=float)
            if count > MAX_WINDOWS:
                raise CollateError(
                    f"An epoch would have {count:,.0f} windows, and the limit is {MAX_WINDOWS:,}. "
                    "Raise length.max_seconds, or lower length.overlap_seconds."
                )

    def _check_budget(self, clips: Ints) -> None:
        padded, config, shown = self.rows.padded, self.config, self.ruler.format_length
        if not (count := int((self.caps.fitting(padded) == 0).sum())):
            return
        longest = float(self.ruler.seconds(self.caps.cost(padded.max())))
        some = "1 clip alone exceeds" if count == 1 else f"{count:,} clips alone exceed"
        counted = " and weighed by batching.quadratic_seconds" if self.caps.quadratic else ""
        remedy = "set a lower length.max_seconds to crop or drop such clips"
        if not self.train and config.length.evaluation != "same" and not config.length.has_windows:
            remedy = 'exclude it, or set length.evaluation to "same" so that the limits apply'
        raise CollateError(
            f"{some} batching.batch_seconds ({shown(config.batching.batch_seconds or 0)}): "
            f"{self.clips.name(clips[padded.argmax()])} takes {shown(longest)} once padded"
            f"{counted}. "
            f"Raise batch_seconds to {np.ceil(longest * 100) / 100:g} or more, or {remedy}."
        )

    def _check_shapes(self) -> None:
        clips, config = self.clips, self.config
        kept = slice(None) if self._all_kept else self.kept
        channels = clips.kept_channels(config)
        clips.channel_orders(config)  # raises for other channels
        if channels and len(counts := distinct_values(clips.channels[kept])) > 1:
            names = (clips.name(self.kept[clips.channels[kept] == n][0]) for n in counts[:2])
            raise CollateError(
                f"The clips have {' or '.join(map(str, counts))} channels, which can't share a "
                f'batch: see {" and ".join(names)}. Set audio.channels to "mono" or "first".',
            )
        if config.features.mean:
            self.ruler.features.silence(self.ruler.rate, channels or 1)  # raises for another width
        may_differ = config.items.aligned != () and not clips.is_transformed
        if may_differ and len(distinct_values(clips.has_target[kept])) > 1:
            unpaired = self.kept[~clips.has_target[kept]]
            raise CollateError(
                f"{len(unpaired):,} clips, such as {clips.ids[unpaired[0]]!r}, have no paired "
                "target. Exclude them, or set items.aligned to [] to load no targets.",
            )


class NothingToBatch(CollateError):
    """Every clip is dropped, or `drop_last` leaves too few. A stream then reads on."""

    def __init__(self, message: str, schedule: Schedule | None = None) -> None:
        super().__init__(message)
        self.schedule = schedule


def _places_in_runs(values: Ints) -> Ints:
    """For each of some rising values, how many equal ones come before it."""
    places = np.arange(len(values))
    return places - np.maximum.accumulate(np.where(np.diff(values, prepend=-1), places, 0))


def _reordered(order: Ints, sizes: Ints, batches: Ints) -> Grouping:
    """The same batches, in the order of `batches`."""
    starts, sizes = (np.cumsum(sizes) - sizes)[batches], sizes[batches]
    places = np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
    places += np.arange(len(places), dtype=np.min_scalar_type(-len(places)))
    return order[places], sizes
