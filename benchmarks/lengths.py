"""How many awkward files each library gives the right length for, within 0.1 s of a full decode."""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import av
import librosa
import soundfile
from lhotse import Recording

from inspector import open_corpus
from tests.support.encoded import FORMATS, voice

from .harness import Result

RATE, SECONDS = 16_000, 5


def awkward_files() -> dict[str, bytes]:
    """One signal as programs write it to files and pipes, and as copying goes wrong."""
    saved = {name: encode(voice(SECONDS, RATE), RATE) for name, encode in FORMATS.items()}
    suffixes = {"wav": "wav", "flac": "flac", "mp3-vbr": "mp3"}
    cut = {f"cut.{suffix}": saved[n][: len(saved[n]) // 2] for n, suffix in suffixes.items()}
    names = {
        "wav-24.wav": "wav-24",
        "wav-ulaw.wav": "wav-ulaw",
        "wav-ima.wav": "wav-ima",
        "piped.wav": "wav-piped",
        "rf64.wav": "rf64",
        "sphere.wav": "sphere",
        "piped.flac": "flac-piped",
        "vbr.mp3": "mp3-vbr",
        "no-xing.mp3": "mp3-no-xing",
        "m4a-named.mp3": "m4a",
        "webm-named.wav": "webm",
        "a.ogg": "vorbis",
        **{f"a.{name}": name for name in ("aiff", "opus", "m4a", "aac", "webm")},
    }
    whole = {file: saved[name] for file, name in names.items()}
    return whole | cut | {"joined.mp3": saved["mp3-vbr"] * 2}


def decoded_seconds(path: Path) -> float:
    seconds = 0.0
    with av.open(str(path)) as file:
        for packet in file.demux(audio=0):
            with contextlib.suppress(av.FFmpegError):
                seconds += sum(frame.samples / frame.sample_rate for frame in packet.decode())
    return seconds


def count_right(measure: Callable[[Path], float], truth: dict[Path, float]) -> int:
    count = 0
    for path, seconds in truth.items():
        with contextlib.suppress(Exception):  # a refusal is not a right length either
            count += bool(abs(measure(path) - seconds) <= 0.1)
    return count


def run(scratch: Path) -> Iterator[Result]:
    warnings.simplefilter("ignore")
    truth = {}
    for name, data in awkward_files().items():
        (scratch / name).write_bytes(data)
        truth[scratch / name] = decoded_seconds(scratch / name)
    peers = {
        "`librosa.get_duration`": lambda path: librosa.get_duration(path=path),
        "Lhotse": lambda path: Recording.from_file(path).duration,
        "`soundfile.info`": lambda path: soundfile.info(path).duration,
    }
    ours = count_right(lambda path: open_corpus(path, cache=False).seconds[0], truth)
    detail = ", ".join(f"{name} {count_right(measure, truth)}" for name, measure in peers.items())
    yield Result(f"Right lengths of {len(truth)} awkward files", ours, "≥", len(truth), detail, "")
