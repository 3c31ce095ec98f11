"""librosa's features under a config's settings: the reference that padwise's are held to."""

import numpy as np

from ..collate.arrays import Samples
from ..collate.config.features import Features
from ..collate.features import extractor_for
from ..collate.features.mel import LogMel, Mfcc

_PER_DECIBEL = {"ln": np.log(10) / 10, "log10": 0.1}


def has_reference(settings: Features) -> bool:
    """Whether librosa computes this kind. Kaldi's filter bank is held to Lhotse's, in the tests."""
    return isinstance(extractor_for(settings), LogMel)


def librosa_features(samples: Samples, rate: float, settings: Features) -> Samples:
    """Mono samples [time] -> [frames, features]: MFCCs for `mfcc`, else the log-mel spectrogram."""
    import librosa

    if settings.margin is not None:
        samples = np.pad(samples, settings.margin, mode=settings.pad_mode)
    bands = librosa.feature.melspectrogram(
        y=samples,
        sr=rate,
        n_fft=settings.n_fft,
        hop_length=settings.hop_length,
        win_length=settings.win_length,
        window=settings.window,
        center=settings.center and settings.margin is None,
        power=settings.power,
        pad_mode=settings.pad_mode,
        n_mels=settings.n_mels,
        fmin=settings.fmin,
        fmax=settings.fmax,
        htk=settings.mel_scale == "htk",
        norm="slaney" if settings.mel_norm == "slaney" else None,
    )
    to_db = librosa.power_to_db if settings.power == 2 else librosa.amplitude_to_db
    values = to_db(bands, amin=settings.log_floor, top_db=settings.top_db)
    if settings.log != "db":
        values *= _PER_DECIBEL[settings.log] * settings.power / 2
    if isinstance(extractor_for(settings), Mfcc):
        values = librosa.feature.mfcc(S=values, n_mfcc=settings.n_mfcc)
    return values.T.astype(np.float32)
