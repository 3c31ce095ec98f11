"""Read the items of a user's Dataset or stream once, to make their table."""

from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .. import waveform
from ..arrays import Ints
from ..config import CollateConfig
from ..errors import CollateError
from ..items.example import Example, Skipped, skip_or_raise
from ..items.read import ItemReader
from ..labels import LabelEncoder
from ..notices import Notice, Notices
from ..ruler import stored_rates
from .column import Column
from .labels import label_cell
from .table import Clips, Origin, Progress, Reader

# Items are read this many at a time: enough for their shapes to show which axis is time, and few
# enough to hold when each is an hour long.
ITEMS_AT_ONCE = 16
_PLAIN = (str, int, float, np.number)
_DECIDE_SOUND = ("trim_db", "sample_rate", "channels")
_SPEAKER_KEYS = ("speaker", "speaker_id", "client_id")

CORPUS_READS: ContextVar[list[tuple[Any, int]] | None] = ContextVar("reads", default=None)
"""During a survey, a corpus notes here each row that is read from it.

A user's own wrapper thus gets the checks of the corpus inside it, whatever its items look like.
"""


class Measure(NamedTuple):
    """One item, without its samples."""

    number: int
    frames: int
    rate: float | None
    channels: int
    is_audio: bool
    has_target: bool
    ctc_length: int
    sound: tuple[int, int]
    cells: dict[str, Any]


class Surveyor:
    """Turns items into examples, and measures no more of them than the config needs."""

    def __init__(self, config: CollateConfig, notices: Notices, skip: bool = False) -> None:
        self.config = config.model_copy(update={"exclude": ()})  # examples carry it to workers
        self.notices, self._skip = notices, skip
        self.read = ItemReader(self.config, notices)
        self._labels = LabelEncoder(config.labels)

    def examples(
        self, items: Sequence[Any], numbers: Sequence[int], context: bool = True
    ) -> list[Example | Skipped]:
        """The items as examples. With `context`, each brings its item's other plain fields."""
        try:
            examples = self.read(items)
        except CollateError as error:
            if len(items) == 1:
                cause = error.__context__ if isinstance(error.__context__, CollateError) else error
                named = CollateError(f"Item {numbers[0]}: {cause}", error.key)
                return [skip_or_raise(numbers[0], named, self._skip)]
            pairs = zip(items, numbers, strict=True)
            alone = [self.examples([item], [number], context)[0] for item, number in pairs]
            if all(isinstance(each, Example) for each in alone):  # they clash with one another
                raise
            return alone
        for example, item in zip(examples, items, strict=True):
            if context and isinstance(item, Mapping):
                example.context = {k: v for k, v in item.items() if isinstance(v, _PLAIN)}
        return [*examples]

    def fetch(self, dataset: Any, numbers: Sequence[int], context: bool) -> list[Example | Skipped]:
        """The same for items that are still to be read from a map-style Dataset."""
        items, found = {}, dict[int, Example | Skipped]()
        for number in dict.fromkeys(numbers):  # the windows of one clip share a read
            try:
                items[number] = dataset[number]
            except Exception as error:  # whatever the user's decoder raises
                found[number] = skip_or_raise(number, error, self._skip)
        found |= zip(items, self.examples([*items.values()], [*items], context), strict=True)
        return [found[number] for number in numbers]

    def measure(self, example: Example, number: int) -> Measure:
        config, signal, sound = self.config, example.signal, (0, 0)
        if config.audio.trim_db:
            sound = waveform.sound(signal, config, config.audio.sample_rate or signal.rate or 1.0)
        speakers = (example.context[key] for key in _SPEAKER_KEYS if key in example.context)
        sampled = filter(None, (config.sampling.balance, config.sampling.weights))
        cells = {
            **{name: label_cell(self._labels, example.context.get(name), None) for name in sampled},
            "id": example.id,
            "text": example.text,
            "label": label_cell(self._labels, example.label, example.text),
            "speaker": next(map(str, speakers), None),
            "language": example.context.get("language"),
        }
        shape = signal.frames, signal.rate, signal.channels, signal.is_audio
        needed = self._labels.ctc_length_of_ids(example.label)
        return Measure(number, *shape, bool(example.aligned), needed, sound, cells)


class ItemOrigin(Origin):
    """Items that have been measured. Those of a map-style `dataset` can be read again."""

    name = "the Dataset"
    keeps_rate = True

    def __init__(self, measures: Sequence[Measure], surveyor: Surveyor) -> None:
        self._surveyor = surveyor
        self.numbers = np.array([each.number for each in measures])
        self._frames = np.array([each.frames for each in measures])
        self._sound = np.array([each.sound for each in measures]).T
        self.dataset: Any = None
        self.wrapped: list[Clips] = []
        """The clips that the items were made from, for each corpus that they were read from."""

    def __copy__(self) -> "ItemOrigin":
        twin = object.__new__(ItemOrigin)
        vars(twin).update(vars(self))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        """The result of `measure_lengths` is saved without the Dataset."""
        return vars(self) | {"dataset": None, "wrapped": []}

    def reader(self, config: CollateConfig, context: bool) -> Reader:
        if self.dataset is None:
            return super().reader(config, context)
        self._surveyor.notices.pending()  # the schedule's notices hold them
        return _DatasetReader(self.dataset, self._surveyor, self.numbers, self._frames, context)

    def check_loadable(self, rows: Ints) -> None:
        for clips in self.wrapped:
            clips.check_loadable()

    def sound(self, rows: Ints, config: CollateConfig, progress: Progress | None) -> Ints | None:
        measured = self._surveyor.config.audio
        if any(getattr(measured, key) != getattr(config.audio, key) for key in _DECIDE_SOUND):
            raise CollateError(
                "The silence of these items was measured under other settings of the config's "
                "audio section. Measure them again, with this config."
            )
        return self._sound[:, rows]

    def notices(self, config: CollateConfig) -> Sequence[Notice]:
        inner = (n for clips in self.wrapped for n in clips.origins[0].notices(CollateConfig()))
        return [*inner, *self._surveyor.notices]


class _DatasetReader(NamedTuple):
    dataset: Any
    surveyor: Surveyor
    numbers: Ints
    frames: Ints
    context: bool

    def examples(self, rows: Sequence[int]) -> Sequence[Example | Skipped]:
        notices = self.surveyor.notices
        found = self.surveyor.fetch(self.dataset, self.numbers[rows].tolist(), self.context)
        for row, example in zip(rows, found, strict=True):
            if isinstance(example, Example) and example.signal.frames != self.frames[row]:
                notices.add(
                    "changed_length",
                    f"Item {self.numbers[row]} had {self.frames[row]:,} samples when it was "
                    f"measured and now has {example.signal.frames:,}, so it is cut as it was "
                    "planned. Leave changes of length to the config, such as augment.speeds, and "
                    "the rest to transform.",
                )
        notices.warn()
        return found


def survey(dataset: Any, surveyor: Surveyor) -> tuple[Clips, ItemOrigin]:
    """The table of a map-style Dataset, of which every item is read."""
    skipped: dict[str, str] = {}

    def measures() -> Iterator[Measure]:
        for first in range(0, len(dataset), ITEMS_AT_ONCE):
            numbers = range(first, min(first + ITEMS_AT_ONCE, len(dataset)))
            for number, found in zip(numbers, surveyor.fetch(dataset, numbers, True), strict=True):
                if isinstance(found, Skipped):
                    skipped[found.id] = found.reason
                else:
                    yield surveyor.measure(found, number)

    clips = table_of(list(measures()), surveyor)
    (origin,) = clips.origins
    assert isinstance(origin, ItemOrigin)
    origin.skipped = skipped
    return clips, origin


def table_of(measures: Sequence[Measure], surveyor: Surveyor) -> Clips:
    """The table of items that have been measured: a Dataset's, a pool's or one batch's."""
    if not measures:
        raise CollateError("There are no clips to batch: the data has no item that can be read.")
    numbers, frames, rates, channels, is_audio, has_target, needed, _, cells = zip(
        *measures, strict=True
    )
    columns = {name: Column.of(each[name] for each in cells) for name in cells[0]}
    if not columns["id"].present.all():
        columns["id"] = Column.of(numbers)
    stored = np.array(stored_rates(rates))
    clips = Clips.of(
        np.divide(frames, stored),
        ItemOrigin(measures, surveyor),
        rates=stored,
        channels=channels,
        has_audio=True,
        has_target=has_target,
        ctc_lengths=needed,
        columns={name: each for name, each in columns.items() if any(v is not None for v in each)},
    )
    return replace(clips, is_series=not all(is_audio))
