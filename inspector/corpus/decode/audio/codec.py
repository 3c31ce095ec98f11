"""FFmpeg's bare decoders, for streams whose frames we have found ourselves."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....collate.arrays import Samples

_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}
_MANY_FRAMES = 64  # with fewer, setting up FFmpeg's queue costs more than it saves


class Decoder:
    """Decodes runs of whole frames. One call for many frames spares Python's cost for each."""

    def __init__(self, name: str, extradata: bytes | None = None) -> None:
        import av

        self._av = av
        self._name, self._extradata = name, extradata
        self.reset()

    def reset(self) -> None:
        """Start afresh, dropping whatever is left of a run that failed."""
        self._context: Any = self._av.CodecContext.create(self._name, "r")
        self._context.thread_count = 1
        if self._extradata:
            self._context.extradata = self._extradata

    def decode(self, encoded: bytes, frames: int, channels: int) -> Samples | None:
        """float32 [frames, channels], or None if the bytes decode to anything else."""
        packet = self._av.Packet(len(encoded))  # allocated with the padding that decoders need
        packet.update(encoded)
        try:
            decoded = self._context.decode(packet)
        except self._av.FFmpegError:
            return None
        if not decoded or sum(frame.samples for frame in decoded) != frames:
            return None
        if any(frame.layout.nb_channels != channels for frame in decoded):
            return None
        if len(decoded) > _MANY_FRAMES and channels <= 2:  # FFmpeg joins them faster than we can
            queue = self._av.AudioFifo()
            try:
                for frame in decoded:
                    queue.write(frame)
            except ValueError:  # the rate or the sample format changed
                return None
            decoded = [queue.read()]
        return gather(decoded)


def gather(frames: Sequence[Any]) -> Samples:
    """PyAV frames of one sample format and channel count, as float32 [frames, channels]."""
    form, channels = frames[0].format, frames[0].layout.nb_channels
    kind = np.dtype(_TYPES[form.name.removesuffix("p")])
    planes = channels if form.is_planar else 1
    width = kind.itemsize * channels // planes
    from av.audio.plane import AudioPlane

    parts = [
        memoryview(AudioPlane(frame, plane))[: frame.samples * width]
        for plane in range(planes)
        for frame in frames
    ]
    joined = parts[0] if len(parts) == 1 and not parts[0].readonly else bytearray().join(parts)
    stored = np.frombuffer(joined, kind)
    stored = stored.reshape(channels, -1).T if planes > 1 else stored.reshape(-1, channels)
    with np.errstate(over="ignore", invalid="ignore"):
        samples = stored.astype(np.float32, order="C", copy=False)
    if kind.kind == "u":
        samples -= 128
    if kind.kind != "f":
        samples *= np.float32(2.0 ** (1 - 8 * kind.itemsize))
    return samples
