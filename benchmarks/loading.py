"""From files or arrays to padded batches, through the public loader and collator."""

import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import av
import librosa
import numpy as np
import soundfile
import torch
from lhotse import CutSet, Recording
from lhotse.dataset.collation import collate_audio
from torch.nn.utils.rnn import pad_sequence

from inspector import CollateConfig, Collator, make_dataloader, open_corpus

from .harness import Result, one_core, race

RATE = 16_000
CLIPS = 32
SECONDS = np.random.default_rng(0).uniform(2, 8, CLIPS)


def run(scratch: Path) -> Iterator[Result]:
    torch.set_num_threads(1)
    with one_core():
        yield _padding()
        yield _files(scratch, "WAV", RATE, 3)
        yield _files(scratch, "FLAC", RATE, 1.3)
        yield _files(scratch, "MP3", 48_000, 1.8)
        yield _mfccs()
        yield _crop(scratch, "WAV")
        yield _crop(scratch, "FLAC")


def _config(**sections: dict) -> CollateConfig:
    return CollateConfig.model_validate({"version": 1, **sections})


def speech(seconds: float, rate: int, seed: int) -> np.ndarray:
    """Harmonics and noise in syllables, which compress about as speech does."""
    random = np.random.default_rng(seed)
    time = np.arange(round(seconds * rate)) / rate
    phase = 2 * np.pi * random.uniform(100, 220) * time + 20 * np.sin(3 * time)
    voiced = sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 6))
    level = 0.55 + 0.45 * np.sin(2 * np.pi * 3 * time)
    return ((0.15 * voiced + random.normal(0, 0.01, len(time))) * level).astype(np.float32)


def _clips(rate: int = RATE) -> list[np.ndarray]:
    return [speech(seconds, rate, seed) for seed, seconds in enumerate(SECONDS)]


def _mp3(signal: np.ndarray, rate: int) -> bytes:
    """At a constant 64 kbit/s, like Common Voice's 48 kHz clips."""
    file = io.BytesIO()
    with av.open(file, "w", "mp3") as container:
        track = container.add_stream("libmp3lame", rate, layout="mono")
        track.bit_rate = 64_000
        frame = av.AudioFrame.from_ndarray(signal[None], "fltp", "mono")
        frame.sample_rate = rate
        container.mux(track.encode(frame))
        container.mux(track.encode(None))
    return file.getvalue()


def _speedup_result(work: str, target: float, peer: str, ours: float, theirs: float) -> Result:
    detail = f"{ours * 1e3:.2f} ms; {peer} {theirs * 1e3:.2f} ms"
    return Result(work, theirs / ours, "≥", target, detail)


def _padding() -> Result:
    clips = [torch.from_numpy(clip) for clip in _clips()]
    collator = Collator(_config())

    def by_torch() -> tuple[torch.Tensor, ...]:
        lengths = torch.tensor([len(clip) for clip in clips])
        inputs = pad_sequence(clips, batch_first=True)
        return inputs, lengths, torch.arange(inputs.shape[1]) < lengths[:, None]

    batch = collator(clips)
    assert all(map(torch.equal, (batch["inputs"], batch["lengths"], batch["mask"]), by_torch()))
    times = race(lambda: collator(clips), by_torch, rounds=40)
    return _speedup_result(
        f"Padding {CLIPS} clips, with lengths and mask", 1, "`pad_sequence`", *times
    )


def _files(scratch: Path, form: str, rate: int, target: float) -> Result:
    folder = scratch / form
    folder.mkdir()
    for number, clip in enumerate(_clips(rate)):
        path = folder / f"{number:02}.{form.lower()}"
        if form == "MP3":
            path.write_bytes(_mp3(clip, rate))
        else:
            soundfile.write(path, clip, rate, "PCM_16")
    config = _config(audio={"sample_rate": RATE}, batching={"batch_size": CLIPS})
    loader = make_dataloader(open_corpus(folder, cache=False), config)
    cuts = CutSet.from_cuts(Recording.from_file(path).to_cut() for path in sorted(folder.iterdir()))
    if rate != RATE:
        cuts = cuts.resample(RATE).to_eager()
    (batch,) = loader
    inputs, _ = collate_audio(cuts)
    assert batch["inputs"].shape == inputs.shape
    assert abs(batch["inputs"].norm() / inputs.norm() - 1) < 0.01
    times = race(lambda: list(loader), lambda: collate_audio(cuts), rounds=10)
    work = f"{CLIPS} {form} files at {rate // 1000} kHz to a padded 16 kHz batch"
    return _speedup_result(work, target, "Lhotse's `collate_audio`", *times)


def _mfccs() -> Result:
    clips = _clips()
    settings = {"n_mfcc": 13, "n_mels": 40, "n_fft": 400, "hop_length": 160}
    collator = Collator(_config(items={"sample_rate": RATE}, features={"kind": "mfcc", **settings}))

    def by_librosa() -> list[np.ndarray]:
        return [librosa.feature.mfcc(y=clip, sr=RATE, **settings) for clip in clips]

    gap = max(
        np.abs(row[: expected.shape[1]] - expected.T).max()
        for row, expected in zip(collator(clips)["inputs"].numpy(), by_librosa(), strict=True)
    )
    assert gap < 1e-3, f"MFCCs differ from librosa's by {gap}"
    times = race(lambda: collator(clips), by_librosa, rounds=10)
    return _speedup_result(
        f"MFCCs of {CLIPS} clips, within {gap:.0e} of librosa's", 2, "librosa", *times
    )


def _crop(scratch: Path, form: str) -> Result:
    length = {"max_seconds": 3.0, "too_long": "random_crop"}
    config = _config(length=length, batching={"batch_size": CLIPS, "strategy": "random"})
    minute = speech(60, RATE, 0)
    loaders = []
    for name, parts in (("hour", [minute] * 60), ("short", [minute[: 3 * RATE]])):
        folder = scratch / f"{name}-{form}"
        folder.mkdir()
        with soundfile.SoundFile(folder / f"clip.{form.lower()}", "w", RATE, 1, "PCM_16") as file:
            for part in parts:
                file.write(part)
        # One clip a batch would time the DataLoader; each epoch crops somewhere else.
        loaders.append(
            make_dataloader(open_corpus(folder, cache=False).subset([0] * CLIPS), config)
        )
        assert next(iter(loaders[-1]))["inputs"].shape == (CLIPS, 3 * RATE)
    epochs = [partial(list, loader) for loader in loaders]
    times = np.median([race(*epochs, rounds=1) for _ in range(21)], axis=0)  # not the luckiest crop
    hour, short = times / CLIPS
    detail = f"{hour * 1e6:.0f} µs; a 3 s file {short * 1e6:.0f} µs"
    return Result(f"A 3 s crop of an hour-long {form}", hour / short, "≤", 2, detail)
