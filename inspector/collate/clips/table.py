"""The table of clips that every source gives, and that all planning starts from."""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, fields, replace
from itertools import islice
from typing import Any, Protocol, Self

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..config import CollateConfig
from ..errors import CollateError
from ..items.example import Example, Skipped
from ..memory import Memory
from ..notices import Notice
from ..ruler import common_rate
from .column import Column

Progress = Callable[[str, int, int], None]
"""Is told a stage, the work done and its total, and may raise to cancel."""


class Reader(Protocol):
    def examples(self, rows: Sequence[int]) -> Sequence[Example | Skipped]: ...


class Origin:
    """Answers what only the source of some clips knows. This one is a mere list of lengths.

    `rows` are always numbered as the source has them.
    """

    name = "the list of lengths"
    prefix = ""
    """What a mix puts before its ids."""
    has_all_splits = False
    """Whether an id that it lacks is known to be in no other split."""
    keeps_rate = False
    """Whether the user's own code has chosen the sample rate."""
    channel_names: tuple[str, ...] = ()
    numbered_as: Sequence[str] = ()
    """The classes that its labels stand for, where those are numbers."""
    class_names: Sequence[str] = ()
    """The labels in the order of their numbers, if the source has numbered them."""
    skipped: Mapping[str, str] = {}
    """The items that could not be read, and why."""

    @property
    def title(self) -> str:
        """How a message refers to it."""
        return f"the member {self.prefix[:-1]!r}" if self.prefix else self.name

    def reader(self, config: CollateConfig, context: bool) -> Reader:
        """What a worker reads clips with. With `context`, they bring all their plain fields."""
        raise CollateError("Lengths can be planned but not loaded. Give a corpus or a Dataset.")

    def check_loadable(self, rows: Ints) -> None:
        """Raise if these clips may be planned, but not trained or evaluated on."""

    def sound(self, rows: Ints, config: CollateConfig, progress: Progress | None) -> Ints | None:
        """`[2, clips]`: where sound starts and stops, in samples at the batches' rate."""
        return None

    def match(self, rows: Ints, ids: Column, wanted: Sequence[str]) -> tuple[Bools, list[str]]:
        """Which of these clips the `wanted` ids mean, and those of them that mean none."""
        if not isinstance(ids[0], str):
            raise CollateError(
                "The config excludes clips by id, and these clips have none. Give each item an "
                "`id`, set items.id to the field that holds it, or pass ids=[...] to BatchSampler."
            )
        own, asked = [id_.removeprefix(self.prefix) for id_ in ids], set(wanted)
        found = asked.intersection(own)
        mask = np.fromiter((id_ in found for id_ in own), bool, len(own))
        return mask, [id_ for id_ in wanted if id_ not in found]

    def notices(self, config: CollateConfig) -> Sequence[Notice]:
        """What reading the source had to say."""
        return ()

    def whole(self) -> "Clips | None":
        """The table of all its splits, if it has more than these clips."""
        return None


@dataclass(frozen=True, eq=False, repr=False)
class Clips:
    """Each array and column has a value for each clip. Nothing here depends on a config."""

    seconds: Floats
    rates: Floats
    """As stored: NaN where that is unknown, and 1 where a sample counts as a second."""
    channels: Ints
    has_audio: Bools
    has_target: Bools
    is_truncated: Bools
    """Whether a part of its audio is known to be missing."""
    is_leaked: Bools
    """Whether it is a training clip whose audio an evaluation split has too."""
    ctc_lengths: Ints
    """For labels that are token ids already: their count plus adjacent repeats. Otherwise -1."""
    origin: Ints
    """Its place in `origins`."""
    row: Ints
    """Its place in that origin."""
    columns: Mapping[str, Column]
    """`id`, and where any clip has one: `text`, `label`, `speaker`, `split` and others.

    Clips with no ids go by their numbers.
    """
    origins: tuple[Origin, ...]
    is_series: bool = False
    """Whether the signals are series or features, whose channels stay apart by default."""
    is_transformed: bool = False
    """Whether a `transform` comes between these labels and the batch's."""
    tokens: Ints | None = None
    """How many tokens a processor makes of each transcript, where that has been counted."""
    max_tokens: int | None = None
    """The most of those that its model takes."""
    member_weights: Mapping[str, float] | None = None
    """For a mix with weights: that of each value of the column `member`."""
    memory: Memory = field(default_factory=Memory)
    """A copy by `replace` shares it, so one with other values needs a new one."""

    @classmethod
    def of(cls, seconds: Floats, origin: Origin, **known: Any) -> Self:
        """The table of one origin. One value may stand for a whole array."""
        count = len(seconds)
        usual = {"rates": np.nan, "channels": 1, "has_audio": False, "has_target": False}
        usual |= {"is_truncated": False, "is_leaked": False, "ctc_lengths": -1, "origin": 0}
        arrays: dict[str, Any] = {
            name: np.broadcast_to(known.pop(name, usual[name]), count) for name in usual
        }
        known["columns"] = {"id": Column(range(count)), **known.get("columns", {})}
        row: Any = np.arange(count, dtype=np.min_scalar_type(-count))
        return cls(seconds, **arrays, row=row, origins=(origin,), **known)

    @classmethod
    def concat(cls, tables: Sequence["Clips"]) -> "Clips":
        if len(tables) == 1:
            return tables[0]
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(table, name) for table in tables])
            for name in tables[0]._arrays()
        }
        firsts = np.cumsum([0, *(len(table.origins) for table in tables[:-1])])
        arrays["origin"] = arrays["origin"] + np.repeat(firsts, [len(table) for table in tables])
        columns = {}
        for name in dict.fromkeys(name for table in tables for name in table.columns):
            parts = [table.column(name) for table in tables]
            alike = len({type(part) for part in parts}) == 1
            columns[name] = (type(parts[0]) if alike else Column).concat(parts)
        return cls(
            **arrays,
            columns=columns,
            origins=tuple(origin for table in tables for origin in table.origins),
            is_series=any(table.is_series for table in tables),
            is_transformed=any(table.is_transformed for table in tables),
        )

    def __len__(self) -> int:
        return len(self.seconds)

    def take(self, clips: Ints) -> Self:
        arrays: dict[str, Any] = {name: values[clips] for name, values in self._arrays().items()}
        columns = {name: column.take(clips) for name, column in self.columns.items()}
        return replace(self, **arrays, columns=columns, memory=Memory())

    def prefixed(self, prefix: str) -> Self:
        """As a member of a mix."""
        origins = tuple(map(copy, self.origins))
        for origin in origins:
            origin.prefix = prefix + origin.prefix
        columns = {**self.columns, "id": self.ids.prefixed(prefix)}
        return replace(self, origins=origins, columns=columns, memory=Memory())

    @property
    def ids(self) -> Column:
        return self.columns["id"]

    def has(self, name: str) -> bool:
        return name in self.columns

    def column(self, name: str) -> Column:
        return self.columns.get(name) or Column.empty(len(self))

    def name(self, clip: int) -> str:
        """How a message refers to a clip."""
        id_ = self.ids[clip]
        return f"clip {id_!r}" if isinstance(id_, str) else f"clip {id_}"

    @property
    def checksum(self) -> int:
        """Of the ids and the lengths, and the same in every process."""

        def work() -> int:
            total, ids = zlib.crc32(self.seconds.astype("<f8").tobytes()), map(str, self.ids)
            while some := "\0".join(islice(ids, 1 << 16)):
                total = zlib.crc32(some.encode(errors="surrogatepass"), total)
            return total

        return self.memory.recall("checksum", work)

    @property
    def stored_rates(self) -> list[float]:
        """The distinct rates that are known."""
        return self.memory.recall("rates", lambda: distinct_values(self.rates))

    @property
    def in_steps(self) -> bool:
        """Whether the clips have no rate, so that their lengths count steps."""
        return self.stored_rates == [1]

    @property
    def is_audio(self) -> bool:
        """Whether the clips are sound, which series and signals with no rate are not."""
        return not (self.is_series or self.in_steps)

    def rate(self, config: CollateConfig) -> float | None:
        """The rate of the batches; None if nothing says. Raises `CollateError` for mixed ones."""
        if self.in_steps and (wanted := config.audio.sample_rate) not in (None, 1):
            raise CollateError(
                f"audio.sample_rate is {wanted:,} Hz, and these series have no rate to resample "
                "from. State their rate when you open them, or unset audio.sample_rate."
            )
        return common_rate(self.stored_rates, config) or config.items.sample_rate

    def kept_channels(self, config: CollateConfig) -> int | None:
        """The most channels that stay apart; None for mono."""
        if not config.audio.keeps_channels(self.is_series):
            return None
        return self.memory.recall("channels", lambda: int(self.channels.max()))

    def channel_orders(self, config: CollateConfig) -> list[list[int] | None]:
        """For each origin, where the model's channels are among its own; None if they are in order.

        The model's are those of the config, or else of the first origin that names any.
        """
        named = [origin.channel_names for origin in self.origins]
        wanted = config.audio.channel_names or next((names for names in named if names), ())
        orders: list[list[int] | None] = []
        for origin, names in zip(self.origins, named, strict=True):
            own, model = ([name.casefold() for name in each] for each in (names, wanted))
            if own and sorted(own) != sorted(model):
                raise CollateError(
                    f"The channels of {origin.title} are {', '.join(names[:20])}, and those of "
                    f"{'audio.channel_names' if config.audio.channel_names else 'the other clips'} "
                    f"are {', '.join(wanted[:20])}. Choose the same ones with series_channels when "
                    "you open it, or change audio.channel_names.",
                    "audio.channel_names",
                )
            orders.append([own.index(name) for name in model] if own and own != model else None)
        return orders

    def sound(self, config: CollateConfig, progress: Progress | None = None) -> Ints | None:
        """`[2, clips]`: where sound starts and stops, in samples. None if nothing is trimmed."""
        if not config.audio.trim_db or not self.has_audio.any():
            return None
        bounds = np.tile(np.array([[0], [1 << 62]]), len(self))
        for origin, clips in self.by_origin():
            if (found := origin.sound(self.row[clips], config, progress)) is not None:
                bounds[:, clips] = found
        return bounds

    def exclusions(self, config: CollateConfig) -> tuple[Bools, list[str]]:
        """A mask of the excluded clips, and the exclusions that match no clip."""

        def match() -> tuple[Bools, list[str]]:
            mask, stray = np.zeros(len(self), bool), list(config.exclude)
            for origin, clips in self.by_origin() if stray else ():
                ids = self.ids if len(self.origins) == 1 else self.ids.take(clips)
                # In a mix, an id with no member's name before it applies to every member.
                wanted = tuple(id_.removeprefix(origin.prefix) for id_ in config.exclude)
                mask[clips], lost = origin.match(self.row[clips], ids, wanted)
                unmatched = set(lost)
                stray = [id_ for id_ in stray if id_.removeprefix(origin.prefix) in unmatched]
            return mask, stray

        return self.memory.recall("exclusions", match, config.exclude)

    def check_loadable(self) -> None:
        for origin, clips in self.by_origin():
            origin.check_loadable(self.row[clips])

    def whole(self) -> "Clips":
        """With the other splits of each corpus, which a vocabulary or a budget must cover too."""
        wholes = [(origin.whole(), origin.prefix) for origin in self.origins]
        found = [whole.prefixed(prefix) if prefix else whole for whole, prefix in wholes if whole]
        if not found:
            return self
        rest = np.flatnonzero(np.array([whole is None for whole, _ in wholes])[self.origin])
        return self.concat([*found, self.take(rest)] if rest.size else found)

    def by_origin(self) -> Iterator[tuple[Origin, Ints]]:
        for number, origin in enumerate(self.origins):
            if (clips := np.flatnonzero(self.origin == number)).size:
                yield origin, clips

    def _arrays(self) -> dict[str, np.ndarray]:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}


def distinct_values(values: np.ndarray) -> list[Any]:
    """In rising order and without NaN. Most columns hold one value, which needs no sort."""
    if values.size and (not values.strides[0] or values.min() == values.max()):
        values = values[:1]
    return np.unique(values[np.isfinite(values)]).tolist()
