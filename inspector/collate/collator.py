"""The collate function for a PyTorch DataLoader of your own."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from .arrays import Floats, Ints
from .batch import BatchBuilder
from .batching.checks import notices_of
from .batching.partition import Caps
from .batching.sampler import refuse_without_loader
from .batching.selection import DROPPED_BY, Fate, Selection
from .clips.labels import check_commas
from .clips.survey import Surveyor, table_of
from .config import CollateConfig
from .errors import CollateError
from .features import extractor_for
from .items.example import Example
from .ruler import Ruler

# Labels and features are checked on this many first clips. Checking all would slow every batch.
_CHECKED_CLIPS = 256


class Collator:
    """Turns a list of items into one padded batch, for `DataLoader(collate_fn=...)`.

    An item is an array or tensor, a `(signal, label)` pair, a torchaudio tuple, or a dict such as a
    Hugging Face row. The batch is a dict:

    - `inputs`: float32, [batch, time] or [batch, time, features] unless `output` says otherwise;
    - `lengths`, `offsets`: int64 [batch], how long each row's real data is and where it starts;
    - `mask`: bool [batch, time], true on real positions;
    - `labels`, `label_lengths`, where labels are numbers or the config has a vocabulary;
    - `ids`, `text`, `label_names` and passed-through fields, as lists, where items have them;
    - aligned signals under their own names, shaped like `inputs`.

    Random crops follow torch's generator, which DataLoader seeds anew in each worker;
    `train=False` centres them.

    >>> batch = Collator(CollateConfig())([(np.zeros(800), 0), (np.zeros(500), 1)])
    >>> list(batch["inputs"].shape), batch["lengths"].tolist()
    ([2, 800], [800, 500])

    Raises:
        CollateError: An item is ambiguous or is one that the config drops, or the config needs
            `make_dataloader`.
    """

    def __init__(self, config: CollateConfig, *, train: bool = True) -> None:
        self._build = BatchBuilder(config, train=train)
        needs_schedule: dict[str, object] = {
            "augment.speeds": config.augment.speeds,
            'length.too_long "windows"': config.length.has_windows,
            "batching.parts": config.batching.parts > 1,
            'padding.to "bucket" with no batching.edges': (
                config.padding.to == "bucket" and not config.batching.edges
            ),
        }
        refuse_without_loader("Collator", needs_schedule if train else {})
        self.config = config
        self.train = train
        self._surveyor = Surveyor(config, self._build.notices)
        self._excluded = frozenset(config.exclude)
        self._rules = config.model_copy(update={"exclude": ()})
        length = config.length
        limits = length.max_seconds, length.min_seconds, config.batching.batch_seconds
        self._has_rules = any((*limits, config.audio.trim_db, config.ctc.drop))
        self._unchecked = _CHECKED_CLIPS

    def __call__(self, items: Sequence[Any]) -> dict[str, Any]:
        limit_threads(self.config)
        examples = self._surveyor.read(items)
        for row, example in enumerate(examples if self._excluded else ()):
            if example.id in self._excluded:
                raise _drop_error(example.name(row), Fate.EXCLUDED)
        if examples and (self._has_rules or self._unchecked > 0):
            examples = self._with_cuts(examples)
        return as_tensors(self._build(examples))

    def _with_cuts(self, examples: list[Example]) -> list[Example]:
        """Cut clips that no schedule has seen, as a schedule would."""
        measures = [self._surveyor.measure(each, row) for row, each in enumerate(examples)]
        selection = Selection(table_of(measures, self._surveyor), self._rules, train=self.train)
        fates, ruler, rows = selection.fates, selection.ruler, selection.kept
        if fates[row := int(fates.argmax())] > Fate.CROPPED:
            length = ruler.format_length(selection.samples[row] / ruler.rate)
            raise _drop_error(f"{examples[row].name(row)} ({length})", Fate(fates[row]))
        if self._unchecked > 0 or fates.any():
            self._unchecked -= len(rows)
            check_commas(selection.clips, fates <= Fate.CROPPED, self.config.labels)
            self._build.notices.extend(notices_of(selection, within="one batch"))
        cuts = selection.cut(rows, np.ones(len(rows)), self._draws(fates), np.zeros_like(rows))
        self._watch_budget(cuts.length, ruler)
        return [examples[cut.clip].with_cut(cut) for cut in cuts.to_list()]

    def _draws(self, fates: np.ndarray) -> Floats | None:
        import torch

        if not self.train or self.config.length.too_long != "random_crop":
            return None
        draws = np.zeros(len(fates))
        for row in np.flatnonzero(fates == Fate.CROPPED):
            entropy = int(torch.randint(1 << 62, (), device="cpu"))
            draws[row] = np.random.default_rng([entropy, self.config.batching.seed]).random()
        return draws

    def _watch_budget(self, lengths: Ints, ruler: Ruler) -> None:
        if ruler.budget is None:
            return
        rows, padded = len(lengths), ruler.padded_batches(lengths, np.array([len(lengths)]))
        taken = (1 if ruler.packed else rows) * Caps.of(ruler).cost(padded)[0]
        if taken > ruler.budget:
            size, budget = map(ruler.format_length, ruler.seconds([taken, ruler.budget]))
            self._build.notices.add(
                "budget",
                f"A batch of {rows} clips takes {size}, over batching.batch_seconds ({budget}). "
                "Only make_dataloader, or a BatchSampler as the batch_sampler, keeps that budget.",
            )


def _drop_error(name: str, fate: Fate) -> CollateError:
    return CollateError(
        f"The config drops {name} through {DROPPED_BY.get(fate, 'labels.kind')}, and a Collator "
        "never drops. Use make_dataloader(dataset, config), or give your DataLoader a BatchSampler "
        "over measure_lengths(dataset, config)."
    )


def as_tensors(batch: dict[str, Any]) -> dict[str, Any]:
    import torch

    return {
        key: torch.from_numpy(value) if isinstance(value, np.ndarray) else value
        for key, value in batch.items()
    }


def limit_threads(config: CollateConfig) -> None:
    """Keep NumPy in a worker to one thread, as torch keeps itself, or workers fight for cores."""
    import torch

    if extractor_for(config.features).framed and torch.utils.data.get_worker_info():
        _use_one_thread()


@cache
def _use_one_thread() -> None:
    from threadpoolctl import threadpool_limits

    threadpool_limits(1, user_api="blas")
