"""Labels that run along time, one for each frame or step, and so must follow the cut."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import Ints
from ..config.labels import Labels
from ..errors import CollateError
from ..items.example import Example
from ..placement import Placement

# Labels that a clip may have more or fewer than its length implies. Ways of framing differ by up
# to a window, and a window of 25 ms is 2.5 hops of 10 ms.
_SLACK = 3
# For telling undeclared labels from other vectors: hops of 40, 20, 10 and 5 ms, and the fewest
# labels at which a match with the clip's length is unlikely to be chance.
_USUAL_RATES = (25, 50, 100, 200)
_FEWEST_TELLING = 16


def label_spacing(settings: Labels, rate: float, hop: int) -> float:
    """Samples from one of a batch's labels to the next."""
    return rate / settings.frame_rate if settings.frame_rate else hop


def first_label_at(position: Any, hop: int, spacing: float) -> Any:
    """The first label whose middle is at or after the start of a position."""
    return np.ceil(position * hop / spacing - 0.5).astype(np.int64)


def place_frame_labels(
    rows: Sequence[np.ndarray], examples: Sequence[Example], placement: Placement, settings: Labels
) -> tuple[np.ndarray, Ints, np.ndarray]:
    """The padded labels, how many each clip has, and which are real.

    The labels' time axis covers the same span as that of `inputs`, with one label for each
    position, or `frame_rate` for each second. Each takes the label that its middle falls on.
    """
    hop = placement.extractor.hop
    spacing = label_spacing(settings, placement.rate, hop)
    shape = (placement.row_count, first_label_at(placement.padded, hop, spacing))
    dtype = np.float32 if any(values.dtype.kind == "f" for values in rows) else np.int64
    spacings = [
        _stored_spacing(values, examples[clip], clip, placement, settings)
        for clip, values in enumerate(rows)
    ]
    labels = np.full((*shape, *rows[0].shape[1:]), settings.pad_value, dtype)
    real, counts = np.zeros(shape, bool), np.zeros(len(rows), np.int64)
    for clip, values in enumerate(rows):
        offset = int(placement.offsets[clip])
        first, stop = first_label_at(
            np.array([offset, offset + placement.lengths[clip]]), hop, spacing
        )
        if not len(values):
            continue
        middles = (np.arange(first, stop) + 0.5) * spacing - offset * hop
        sources = (placement.starts[clip] + middles * placement.speeds[clip]) / spacings[clip]
        where = placement.row_of(clip), slice(first, stop)
        labels[where] = values[np.clip(sources.astype(np.int64), 0, len(values) - 1)]
        real[where], counts[clip] = True, stop - first
    return labels, counts, real


def _stored_spacing(
    values: np.ndarray, example: Example, clip: int, placement: Placement, settings: Labels
) -> float:
    """Samples of the batch's rate from one of a clip's labels to the next."""
    total, rate = int(placement.totals[clip]), placement.rate
    if not values.ndim:
        raise CollateError(
            f"labels.per_frame is set, and {example.name(clip)} has the single label {values}. Set "
            "items.label to the field with a label for each frame, or unset labels.per_frame."
        )
    if settings.frame_rate:
        choices = {rate / settings.frame_rate: total / rate * settings.frame_rate}
    else:  # one for each position of the batch, or for each step as it is stored
        choices = {
            placement.extractor.hop: int(placement.extractor.frame_count(total)),
            rate / (example.signal.rate or rate): example.signal.frames,
        }
    spacing, expected = min(choices.items(), key=lambda choice: abs(choice[1] - len(values)))
    if abs(expected - len(values)) > _SLACK:
        raise CollateError(
            f"labels.per_frame needs about {expected:.0f} labels for {example.name(clip)}, which "
            f"has {len(values)}, or {len(values) * rate / max(total, 1):.4g} for each second. Set "
            "labels.frame_rate to their rate, and give labels for the whole clip, time first."
        )
    return spacing


def is_moved(placement: Placement) -> bool:
    """Whether any input is cut, or begins later than its row."""
    whole = placement.extractor.frame_count(placement.totals)
    return bool((whole != placement.lengths).any() or np.any(placement.offsets))


def loses_alignment(rows: Sequence[np.ndarray], placement: Placement) -> bool:
    """Whether undeclared labels seem to run along time, and the batch has moved the inputs."""
    totals, lengths = np.asarray(placement.totals), np.asarray(placement.lengths)
    whole = placement.extractor.frame_count(totals)
    if not is_moved(placement) and placement.padded == lengths.max():
        return False
    counts = np.array([len(values) for values in rows])
    if np.array_equal(counts, whole) or np.array_equal(counts, totals):
        return True
    if counts.max() < _FEWEST_TELLING or not totals.any():
        return False
    spacings = [placement.rate / rate for rate in _USUAL_RATES] + [placement.extractor.hop]
    if np.ptp(counts) > 2 * _SLACK:  # they grow with the clips, at whatever rate
        spacings.append(totals.sum() / counts.sum())
    return any(np.abs(totals / spacing - counts).max() <= _SLACK for spacing in spacings)
