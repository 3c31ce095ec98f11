"""One clip, in the form that collating starts from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..arrays import Samples
from ..cuts import Cut

_SKIP_HINT = 'To carry on past clips that can\'t be read, pass on_error="skip" to make_dataloader.'


# Neither class is frozen, since that would triple the time to make one for each clip.
@dataclass(slots=True)
class Signal:
    """A signal whose length is known, and whose samples are fetched only when needed."""

    frames: int
    rate: float | None
    is_audio: bool
    """False for series and features, whose channels are kept by default."""
    read: Callable[[int, int], Samples]
    """(start, count) -> float32 [time, channels]. A damaged file may give fewer."""

    @property
    def channels(self) -> int:
        return self.read(0, 0).shape[1]


@dataclass(slots=True)
class Example:
    signal: Signal
    aligned: Mapping[str, Signal] = field(default_factory=dict)
    label: Any = None
    """A class name, a number or token ids. The empty string is a label that is missing."""
    text: str | None = None
    id: str | None = None
    extras: Mapping[str, Any] = field(default_factory=dict)
    context: Mapping[str, Any] = field(default_factory=dict)
    """Fields that a transform sees, and that stay out of the batch."""
    cut: Cut | None = None
    """The part of it that makes a row, if a schedule has planned that."""

    def with_cut(self, cut: Cut) -> "Example":
        details = self.label, self.text, self.id, self.extras, self.context
        return Example(self.signal, self.aligned, *details, cut)

    def name(self, row: int) -> str:
        """How an error refers to this clip."""
        return f"item {row}" if self.id is None else f"clip {self.id!r}"


class Skipped(NamedTuple):
    """A clip that could not be read, and why."""

    id: str
    reason: str
    cut: Cut | None = None

    def with_cut(self, cut: Cut) -> "Skipped":
        return self._replace(cut=cut)


def skip_or_raise(id_: object, error: Exception, skip: bool, cut: Cut | None = None) -> Skipped:
    """Note a clip to skip, or raise its error with a word on how to skip it."""
    if skip:
        return Skipped(str(id_), f"{type(error).__name__}: {error}", cut)
    if len(error.args) == 1 and str(error) == error.args[0]:
        error.args = (f"{error} {_SKIP_HINT}",)
    else:
        error.add_note(_SKIP_HINT)
    raise error
