"""Which axis of a 2-D item is time."""

from collections.abc import Collection

from ..errors import CollateError

# These come from common practice, and `items.axes` overrides them all.
MOST_CHANNELS = 8  # 7.1 surround sound
LOWEST_AUDIO_RATE = 4000
_MOST_FEATURES = 1024  # a large encoder's width; a longer axis beside few channels is time
_NARROW = 128  # the most mel bands in common use
USUAL_WIDTHS = frozenset((13, 20, 39, 40, 64, 80, 128, 161, 201, 256, 257, 512, 513, 768, 1024))
"""Those of MFCCs, mel bands, Fourier bins and encoders."""


class AxisFinder:
    """Says what the axes of items are: the config's word, or the only likely one.

    It remembers the width of features, since a later batch may be too short or too even to tell.
    """

    def __init__(self, axes: str) -> None:
        self._axes = axes
        self._width: int | None = None

    def __call__(self, shapes: Collection[tuple[int, ...]]) -> str:
        flat = sorted(shape for shape in shapes if len(shape) == 2)
        if self._axes != "auto" or not flat:
            return self._axes
        rows, columns = ({shape[axis] for shape in flat} for axis in (0, 1))
        if columns == {self._width}:
            return "time_features"
        axes = _likely(rows, columns)
        if axes is None:
            shown = ", ".join(str(list(shape)) for shape in flat[:4])
            raise CollateError(
                f"It is not clear which axis is time in items of shape {shown}. Set items.axes to "
                '"channels_time", "time_channels", "time_features" or "features_time". If they '
                "are ready-made features, give no processor=, which takes only audio."
            )
        if axes == "time_features":
            self._width = max(columns)
        return axes


def time_axis(ndim: int, axes: str) -> int:
    return int(ndim == 2 and axes.endswith("_time"))


def _likely(rows: set[int], columns: set[int]) -> str | None:
    height, width = max(rows), max(columns)
    if height <= 2 or not width:
        return "channels_time"
    if width <= 2 and (height > MOST_CHANNELS or len(rows) > 1):
        return "time_unknown"  # stereo as soundfile reads it, or a narrow series
    if height <= MOST_CHANNELS and (len(columns) > 1 or width > _MOST_FEATURES):
        return "channels_time"
    if len(columns) > 1:
        return None
    if len(rows) > 1 or height > width:
        return "time_features"
    # Short clips of one length, as batching by length makes, or else [features, time].
    fits = width in USUAL_WIDTHS or (width <= _NARROW and height not in USUAL_WIDTHS)
    return "time_features" if fits and MOST_CHANNELS < height < width else None
