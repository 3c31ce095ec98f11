"""What every kind of features offers, and the simplest kind: the samples themselves."""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Ints, Samples
from ..config.features import Features
from ..errors import CollateError


class Extractor:
    """Turns a clip's samples into positions along the batch's time axis. This one keeps them."""

    framed: ClassVar[bool] = False
    """Whether a position is a frame of features, rather than a sample."""
    is_spectrogram: ClassVar[bool] = False
    """Whether a frame's values are frequency bands on one scale, as MFCCs are not."""
    keys: ClassVar[tuple[str, ...]] = ()
    """The keys of the `features` section that this kind reads, besides `kind`, `mean` and `std`."""

    def __init__(self, settings: Features, rate: float | None) -> None:
        self.settings = settings
        self.rate = rate
        self._mean = np.array(settings.mean, np.float32)
        self._std = np.array(settings.std, np.float32)

    @property
    def description(self) -> str:
        """A few words for a summary, such as "80 log-mels"."""
        return "raw samples"

    @property
    def width(self) -> int:
        """Values for each position and channel."""
        return 1

    @property
    def hop(self) -> int:
        """Samples from one position to the next."""
        return 1

    def frame_count(self, samples: ArrayLike) -> Ints:
        """How many positions clips of so many samples give."""
        return np.asarray(samples, dtype=np.int64)

    def check(self, rate: float) -> None:
        """Raise `CollateError` if the settings can't be used at this sample rate."""

    def extract(self, samples: Samples, rate: float) -> Samples:
        """[time] or [time, channels] -> [frames, channels × width], channel after channel."""
        return samples

    def standardize(self, values: Samples) -> Samples:
        """What `extract` gave, less `features.mean` and over `features.std`, if they are set."""
        if not self._mean.size:
            return values
        columns = values.shape[1] if values.ndim == 2 else 1
        if self._mean.size not in (1, columns):
            raise CollateError(
                f"features.mean and features.std have {self._mean.size} values, and each position "
                f"of the input has {columns}. Measure them again with fit_normalization, or set "
                "both to []."
            )
        return (values - self._mean) / self._std

    def silence(self, rate: float, channels: int) -> Samples:
        """[channels × width]: one position of digital zero, standardized."""
        return self.standardize(self.extract(np.zeros((1, channels), dtype=np.float32), rate))[0]


class FramedExtractor(Extractor):
    """Features that are computed for each channel on its own."""

    framed = True

    @property
    def width(self) -> int:
        return self.settings.n_mels

    def extract(self, samples: Samples, rate: float) -> Samples:
        if samples.ndim == 1:
            return self.extract_channel(samples, rate)
        return np.concatenate([self.extract_channel(each, rate) for each in samples.T], axis=1)

    def band_edges(self, rate: float) -> Floats:
        """[n_mels + 2] hertz: band i rises from edge i, peaks at i + 1 and ends at i + 2."""
        raise NotImplementedError

    def filters(self, rate: float) -> Floats:
        """[Fourier bins, n_mels]: the weights that sum bins into bands."""
        raise NotImplementedError

    def extract_channel(self, samples: Samples, rate: float) -> Samples:
        """[time] -> [frames, width]."""
        raise NotImplementedError
