"""Kaldi's filter bank, the mels of TTS models, and standardizing."""

import librosa
import numpy as np
import pytest
import soundfile
import torch
from support.making import config, noise
from support.peers import require

from inspector import Collator
from inspector.collate import CollateError, CollateWarning
from inspector.collate.features import extractor_for
from inspector.plan.reference import librosa_features

TTS = {
    "kind": "log_mel",
    "n_mels": 80,
    "n_fft": 1024,
    "hop_length": 256,
    "fmax": 8000,
    "pad_mode": "reflect",
    "power": 1,
    "log": "ln",
    "log_floor": 1e-5,
    "top_db": None,
}


def extractor(rate=16000, **features):
    return extractor_for(config(features=features).features, rate)


@pytest.fixture(scope="module")
def speech():
    return soundfile.read("sample_data/speech/clips/command-030.mp3", dtype="float32")[0]


@pytest.mark.parametrize("rate", [8000, 16000, 22050, 44100])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"n_mels": 80}, {}),
        (
            {"n_mels": 23, "center": False, "fmin": 60, "fmax": 3800},
            {"num_filters": 23, "snip_edges": True, "low_freq": 60, "high_freq": 3800},
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:.*snip_edges", "ignore:__array_wrap__")
def test_kaldi_fbank_is_lhotses(rate, ours, theirs, speech):
    lhotse = require("lhotse")
    reference = lhotse.Fbank(lhotse.FbankConfig(sampling_rate=rate, **theirs))
    fbank = extractor(rate, kind="kaldi_fbank", **ours)
    for samples in (speech, noise(4079) + 0.2, noise(4080), noise(4081), np.zeros(4000, "f4")):
        expected = reference.extract(samples, rate)
        assert fbank.frame_count(len(samples)) == len(expected)
        values = fbank.extract(samples, rate)
        # Lhotse transforms in single precision, which shows in bands far below a frame's loudest.
        strong = expected > expected.max(axis=1, keepdims=True) - 12
        np.testing.assert_allclose(values[strong], expected[strong], atol=2e-3, rtol=0)
        np.testing.assert_allclose(values, expected, atol=0.05, rtol=0)


@pytest.mark.parametrize(
    "features",
    [
        {"kind": "kaldi_fbank"},
        {"kind": "kaldi_fbank", "center": False},
        {**TTS, "margin": 384},
        {"kind": "mfcc", "margin": 0},
    ],
)
def test_the_frame_count_is_what_is_extracted_at_every_length(features):
    kind = extractor(**features)
    for count in (0, 1, 2, 79, 80, 239, 240, 255, 256, 399, 400, 560, 1023, 1024, 1025):
        values = kind.extract(noise(count), 16000)
        assert values.shape == (kind.frame_count(count), kind.width)
        assert np.isfinite(values).all()


def test_kaldi_fbank_names_the_keys_that_it_does_not_use():
    with pytest.warns(CollateWarning, match=r"does not use features\.hop_length"):
        settings = config(features={"kind": "kaldi_fbank", "hop_length": 128})
        Collator(settings)([{"audio": np.zeros(800), "sample_rate": 16000}])


@pytest.mark.parametrize(("rate", "message"), [(50, "less than a sample"), (500, "features.fmax")])
def test_kaldi_fbank_refuses_a_rate_too_low(rate, message):
    with pytest.raises(CollateError, match=message):
        extractor(kind="kaldi_fbank").check(rate)


@pytest.mark.parametrize(
    ("margin", "added_power", "frames", "tolerance"),
    [(512, 0, 33, 1e-3), (384, 1e-9, 32, 2e-2)],
    ids=["Tacotron 2", "HiFi-GAN"],
)
def test_the_mels_of_tts_models(speech, margin, added_power, frames, tolerance):
    """Both mirror the ends, sum magnitudes, and take the natural log above 1e-5.

    HiFi-GAN mirrors fewer samples, and adds 1e-9 to each power, which shows only near the floor.
    """
    samples = speech[3000 : 3000 + 8192] + noise(8192) * np.float32(2e-3)
    extended = torch.from_numpy(np.pad(samples, margin, "reflect"))
    spectrum = torch.stft(
        extended, 1024, 256, window=torch.hann_window(1024), center=False, return_complex=True
    )
    filters = librosa.filters.mel(sr=22050, n_fft=1024, n_mels=80, fmax=8000)
    bands = filters @ np.sqrt(spectrum.abs().numpy() ** 2 + added_power)
    mels = extractor(**TTS, margin=margin)
    assert mels.frame_count(8192) == frames
    expected = np.log(np.maximum(bands, 1e-5)).T
    np.testing.assert_allclose(mels.extract(samples, 22050), expected, atol=tolerance, rtol=0)
    np.testing.assert_allclose(mels.silence(22050, 1), np.log(1e-5), rtol=1e-6)


@pytest.mark.parametrize(
    "features",
    [
        {"power": 1, "log_floor": 1e-5, "top_db": 30},
        {"power": 1, "log": "log10", "kind": "mfcc", "top_db": 20},
        {"log_floor": 1e-2, "margin": 120},
    ],
)
def test_magnitudes_floors_and_margins_match_librosa(features, speech):
    kind = extractor(**{"kind": "log_mel", **features})
    expected = librosa_features(speech, 16000, kind.settings)
    np.testing.assert_allclose(kind.extract(speech, 16000), expected, atol=1e-3, rtol=0)


def test_standardizing_is_for_each_column_and_moves_silence_too():
    kind = extractor(mean=[1, 2], std=[2, 4])
    assert kind.standardize(np.array([[3, 10]], "f4")).tolist() == [[1, 2]]
    assert kind.silence(16000, 2).tolist() == [-0.5, -0.5]
    with pytest.raises(CollateError, match="fit_normalization"):
        kind.standardize(noise(5, 3))


@pytest.mark.parametrize(
    ("features", "key"),
    [
        ({"hop_length": 1, "n_mels": 1024}, "features.hop_length"),
        ({"hop_length": 2, "n_fft": 65536}, "features.n_fft"),
        ({"hop_length": 4096, "n_fft": 65536, "n_mels": 1024}, "filter weights"),
    ],
)
def test_settings_that_need_gigabytes_are_refused(features, key):
    with pytest.raises(CollateError, match=f"{key}.*limit"):
        extractor(kind="log_mel", **features).extract(noise(100), 16000)


def test_large_real_settings_are_not_refused():
    extractor(kind="log_mel", n_fft=16384, hop_length=64, n_mels=512).check(96000)
