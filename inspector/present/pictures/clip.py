"""One clip as lanes: bare pictures that share a time axis, which the viewer draws around them."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.image import imsave
from matplotlib.patches import Polygon

from ...collate.arrays import Floats, Samples
from ..clip import Spectra, Stretch
from ..envelope import COLUMNS, Envelope, envelope
from ..palette import TRACE
from .canvas import Picture, data_url

MOST_CHANNELS = 32
_MARGIN = 0.08  # of a trace's range, left free above and below it
_ROUND_HERTZ = np.outer(10.0 ** np.arange(-3, 6), [1, 2, 3, 4, 5, 6, 8]).ravel()


@dataclass(frozen=True)
class Lane:
    kind: str
    """One of "trace", "spectrogram" and "mfcc"."""
    title: str
    url: str
    scale: list[float]
    """The values at even steps from its bottom to its top."""
    ticks: list[tuple[float, str]]
    """Shares of its height, each with its label."""
    unit: str
    """How a value is said, with # in its place."""
    whole: bool = False


def traces(stretch: Stretch, names: Sequence[str] = ()) -> list[Lane]:
    """A lane for each channel, and for those of a paired target, each on its own scale."""
    lanes = []
    for prefix, samples in (("", stretch.samples), ("Target: ", stretch.target)):
        if samples is None:
            continue
        shape, count = envelope(samples[:, :MOST_CHANNELS], stretch.rate), samples.shape[1]
        for channel in range(min(count, MOST_CHANNELS)):
            title = "Waveform" if stretch.is_audio and count == 1 else f"Channel {channel + 1}"
            title = names[channel] if len(names) == count and not prefix else title
            seconds = stretch.stop - stretch.start
            lanes.append(trace(shape, channel, seconds, prefix + title, centred=stretch.is_audio))
    return lanes


def trace(shape: Envelope, channel: int, seconds: float, title: str, *, centred: bool) -> Lane:
    """A sound is `centred` on zero. A series fills the lane, whatever its offset."""
    low, high = shape.low[:, channel].astype(float), shape.high[:, channel].astype(float)
    least, most = float(low.min()), float(high.max())
    if centred:
        most = max(-least, most)
        least = -most
    marks = sorted({least, most})
    room = _MARGIN * (most - least) or abs(most) or 1.0
    least, most = least - room, most + room
    across = shape.times / seconds
    outline = np.c_[np.r_[across, across[::-1]], (np.r_[high, low[::-1]] - least) / (most - least)]
    picture = Picture(figsize=(COLUMNS / 100, 0.9), dpi=100, facecolor="none")
    picture.add_artist(
        Polygon(outline, color=TRACE, linewidth=0.9 if centred else 1.5, joinstyle="round")
    )
    digits = int(np.clip(2 + np.log10(max(-least, most) / (most - least)), 2, 6))
    ticks = [((mark - least) / (most - least), _format_tick(mark, digits)) for mark in marks]
    return Lane("trace", title, data_url(picture.png()), [least, most], ticks, "#")


def _format_tick(value: float, digits: int) -> str:
    return f"{value:.0f}" if 10**digits <= abs(value) + 0.5 < 1e6 else f"{value:.{digits}g}"


def features(spectra: Spectra, *, per_step: bool) -> list[Lane]:
    """The spectrogram and the MFCCs. Without a rate, frequencies are `per_step`."""
    hertz, count = spectra.hertz, spectra.mfcc.shape[1]
    shares = (np.arange(len(hertz)) + 0.5) / len(hertz)
    aims = np.interp([0.12, 0.38, 0.64, 0.88], shares, hertz)
    marks = {float(_ROUND_HERTZ[np.abs(np.log(_ROUND_HERTZ / aim)).argmin()]) for aim in aims}
    ticks = [
        (float(np.interp(mark, hertz, shares)), _frequency(mark, per_step))
        for mark in sorted(marks)
        if hertz[0] <= mark <= hertz[-1]
    ]
    scale: Floats = np.interp(np.linspace(0, 1, 2 * len(hertz) + 1), shares, hertz)
    unit = "# cycles a step" if per_step else "# Hz"
    picture = _image(spectra.bands, "magma", None, None)
    spectrogram = Lane(
        "spectrogram", "Spectrogram", picture, scale.tolist(), ticks, unit, bool(hertz[-1] > 200)
    )
    # The first coefficient is loudness, and would drown the others if it set the scale.
    reach = float(np.percentile(np.abs(spectra.mfcc[:, min(1, count - 1) :]), 93)) or 1.0
    ticks = [(max(0.1, min((at + 0.5) / count, 0.9)), str(at)) for at in sorted({0, count - 1})]
    picture = _image(spectra.mfcc, "BrBG", -reach, reach)
    return [
        spectrogram,
        Lane("mfcc", "MFCC", picture, [-0.49, count - 0.51], ticks, "coefficient #", True),
    ]


def _frequency(hertz: float, per_step: bool) -> str:
    return (
        f"{hertz:g}" if per_step else f"{hertz:g} Hz" if hertz < 1000 else f"{hertz / 1000:g} kHz"
    )


def _image(values: Samples, colours: str, low: float | None, high: float | None) -> str:
    file, columns = io.BytesIO(), values[:: max(1, len(values) // COLUMNS)].T
    imsave(file, columns, low, high, colours, "png", "lower", pil_kwargs={"compress_level": 1})
    return data_url(file.getvalue())
