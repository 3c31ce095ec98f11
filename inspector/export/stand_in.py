"""Source code for a tiny random dataset that a given config accepts."""

from bisect import bisect_left

from ..collate import CollateConfig
from ..collate.batching.partition import Caps
from ..collate.config.base import Place
from ..collate.config.signal import SPEECH_RATE
from ..collate.features import extractor_for
from ..collate.labels import label_kind
from ..collate.ruler import Ruler
from .literals import python

_LONGEST_AUDIO = 100  # seconds; a guess that a longer limit with no rate counts a series' steps
_CLIPS = 40  # a little more than one default batch


def stand_in(config: CollateConfig, rate: float | None = None, channels: int | None = None) -> str:
    """A statement that defines `dataset`, and needs `torch`.

    `rate` and `channels` are those of the user's clips where known; `channels` only for series.
    """
    items = config.items
    rate = items.sample_rate or config.audio.sample_rate or rate or _likely_rate(config)
    extractor = extractor_for(config.features, rate)
    if len(config.features.mean) > extractor.width:  # measured on so many channels
        channels = len(config.features.mean) // extractor.width
    ruler = Ruler(config, config.audio.sample_rate or rate)
    caps = Caps.of(ruler)
    low, high = _lengths(ruler, caps, rate)
    count = _CLIPS
    if config.batching.drop_last:  # enough equal clips to fill a batch in one bucket
        full = int(caps.rows_at(ruler.padded([round(high * ruler.rate / rate)]))[0])
        low, count = high, full * -(-count // full)

    if items.axes.endswith("_time"):
        signal = f"torch.randn({channels or 1}, n)"
    elif items.axes != "auto" or channels:
        signal = f"torch.randn(n, {channels or 1})"
    else:
        signal = "torch.randn(n)"
    fields: dict[Place, str] = dict.fromkeys(items.passthrough, '"anything"')
    fields |= dict.fromkeys(filter(None, (config.sampling.balance, config.sampling.weights)), "1")
    fields[_place(items.id, "id")] = 'f"stand-in-{i}"'
    fields[_place(items.signal, "signal" if channels else "audio")] = signal
    fields[_place(items.rate, "sample_rate")] = python(int(rate) if rate % 1 == 0 else rate)
    fields |= dict.fromkeys(items.aligned or (), signal)
    if label := _label(config):
        name, value = label
        if config.labels.per_frame:
            value = f"[{value}] * {_frame_label_count(ruler, rate)}"
        fields[_place(items.label, name)] = value
    lines = "".join(f"        {python(key)}: {value},\n" for key, value in fields.items())
    return (
        "dataset = [  # a stand-in: put your own Dataset here\n"
        f"    {{\n{lines}    }}\n"
        f"    for i, n in enumerate(torch.randint({low}, {high + 1}, ({count},)).tolist())\n"
        "]\n"
    )


def _place(chosen: Place | None, usual: str) -> Place:
    return usual if chosen is None else chosen


def _likely_rate(config: CollateConfig) -> float:
    if extractor_for(config.features).framed:
        top = config.features.fmax or 2 * config.features.fmin
        return max(SPEECH_RATE, 2 * top)
    limits = (config.length.min_seconds, config.length.max_seconds, *(config.batching.edges or ()))
    return 1 if max(limit or 0 for limit in limits) > _LONGEST_AUDIO else SPEECH_RATE


def _lengths(ruler: Ruler, caps: Caps, rate: float) -> tuple[int, int]:
    """A range of stored lengths, in samples, that are neither dropped nor over the budget."""
    low = max(ruler.min_samples, 1)
    if ruler.config.ctc.drop:
        low = max(low, bisect_left(range(1 << 40), 1, key=lambda n: int(ruler.model_frames(n))))
    high = max(round(2 * ruler.rate), 2 * low, 200)
    high = min(high, ruler.max_samples or high)
    if ruler.budget is not None:
        high = caps.longest_row(ruler, high)
    high = max(high, low)
    scale = rate / ruler.rate
    first = int(-(-max(low, high // 4) * scale // 1))
    return first, max(first, int(high * scale))


def _frame_label_count(ruler: Ruler, rate: float) -> str:
    """Source for how many labels a clip of `n` stored samples has."""
    per_second = ruler.config.labels.frame_rate or ruler.rate / ruler.hop
    return f"round(n * {per_second / rate})"


def _label(config: CollateConfig) -> tuple[str, str] | None:
    """The usual key of a label that the config can encode, and its source."""
    labels, kind = config.labels, label_kind(config.labels.kind)
    tokens = [
        token
        for token in labels.vocabulary
        if token and token != labels.blank and len(kind.split(token)) == 1
    ]
    tokens.sort(key=lambda token: not token.isalpha())  # a letter shows better than a space
    if kind.is_tokens or config.ctc.drop:
        return ("text", python(tokens[0])) if tokens else ("tokens", "[0]")
    if tokens:
        return "label", python(tokens[0])
    return None if not kind.enabled and config.items.label is None else ("label", "0")
