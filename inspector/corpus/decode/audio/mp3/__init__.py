"""MPEG audio, layers I to III: the length from a Xing header that fits the file, or by counting.

Both the length and the samples come from one list of frames. A frame that won't decode becomes
silence, so that the two always agree, and is reported as a gap.
"""

from itertools import pairwise

import numpy as np

from .....collate.arrays import Samples
from ..base import BLOCK_SAMPLES, Blocks, Data, Probe, report_gap
from ..codec import Decoder
from ..seeking import seek_table
from .frames import READ_BYTES, Stream, as_stream, fits, stream_for, survey
from .headers import MAX_FRAME, count_clean, info_in, kind_at

_RESERVOIR_BYTES = 511  # how far back a layer III frame may keep its data
_MOST_PRIMING = 256  # frames, which hold that much unless they are all but empty


def starts_here(head: bytes) -> bool:
    return kind_at(head, 0) is not None


def probe(data: Data) -> Probe:
    head = data.head
    kind = kind_at(head, 0)
    if kind:
        info = info_in(head, kind)
        if info and fits(data, kind, info):
            frames = info.frames * kind.samples - info.lead - info.trail
        elif not info and data.size <= READ_BYTES:
            frames = count_clean(data.read(0, data.size), kind) * kind.samples
        else:
            frames = 0
        if frames > 0:
            return Probe(frames, kind.rate, 1 if head[3] >= 0xC0 else 2, None)
    table, damage = survey(data)
    stream = as_stream(seek_table(data, lambda _: table))  # kept for the reads that follow
    return Probe(stream.frames, stream.kind.rate, stream.channels, damage)


def read(data: Data, start: int, stop: int) -> Blocks:
    stream = stream_for(data, start, stop)
    kind = stream.kind
    start, stop = start + stream.lead, min(stop, stream.frames) + stream.lead
    if start >= stop:
        return
    # Two frames fill the filter banks, and the frames before those fill their bit reservoir.
    first = max(0, start // kind.samples - 2)
    needed = _RESERVOIR_BYTES if kind.layer == 3 else 0
    before = stream.offsets[max(0, first - _MOST_PRIMING) : first + 1].tolist()
    while len(before) > 1 and needed > 0:
        first -= 1
        needed -= max(1, min(before.pop() - before[-1], MAX_FRAME) - 38)
    last = -(-stop // kind.samples)
    decoder = Decoder(f"mp{kind.layer}float")
    step = BLOCK_SAMPLES // stream.channels // kind.samples
    for low in range(first, last, step):
        samples, failed = _decode(data, stream, decoder, low, min(last, low + step))
        for frame in failed:
            if (frame + 1) * kind.samples > start:  # those before only prime the decoder
                at = max(0, frame * kind.samples - stream.lead)
                report_gap(at / kind.rate, kind.samples / kind.rate)
        position = low * kind.samples
        yield samples[max(0, start - position) : stop - position], kind.rate


def _decode(
    data: Data, stream: Stream, decoder: Decoder, low: int, high: int
) -> tuple[Samples, list[int]]:
    """The samples of frames `low` to `high`, and the frames among them that won't decode."""
    kind, channels = stream.kind, stream.channels
    *offsets, end = stream.offsets[low : high + 1].tolist()
    if end - offsets[0] <= len(offsets) * MAX_FRAME:
        encoded = data.read(offsets[0], end - offsets[0])
        samples = decoder.decode(encoded, len(offsets) * kind.samples, channels)
        if samples is not None:
            return samples, []
        decoder.reset()
    blocks = np.zeros((len(offsets), kind.samples, channels), np.float32)
    failed = []
    for place, (offset, after) in enumerate(pairwise([*offsets, end])):
        encoded = data.read(offset, min(after - offset, MAX_FRAME))
        size = kind.sizes[encoded[2]] if len(encoded) > 3 else 0
        samples = decoder.decode(encoded[:size], kind.samples, channels) if size else None
        if samples is None:
            failed.append(low + place)
        else:
            blocks[place] = samples
    return blocks.reshape(-1, channels), failed
