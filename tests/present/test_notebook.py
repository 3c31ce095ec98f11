"""The pictures for notebooks."""

import io

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from inspector import CollateConfig, CollateError, open_corpus
from inspector.present.notebook import plot_batch, plot_lengths

SECONDS = [0.5, 1.0, 1.5, 2.0, 4.0]
DATASET = [
    {"audio": np.sin(np.arange(int(s * 8000), dtype="f4")), "sample_rate": 8000} for s in SECONDS
]
CONFIG = CollateConfig().updated({"length.max_seconds": 3})


@pytest.mark.parametrize("source", [SECONDS, np.array(SECONDS), DATASET])
def test_lengths_and_datasets_are_drawn(source):
    bars = plot_lengths(source, CONFIG).axes[0].patches
    assert sum(bar.get_height() for bar in bars) == 5
    figure = plot_batch(source, CONFIG)
    assert figure.axes[0].get_xlim() == (0, 3)
    assert "46.7% padding" in figure.get_suptitle()
    assert "Cropped at this end" in [text.get_text() for text in figure.legends[0].texts]
    signals = len(figure.axes[0].collections) > 1  # besides the marks of crops
    assert signals == (source is DATASET)


@pytest.mark.parametrize("plot", [plot_lengths, plot_batch])
def test_a_figure_displays_in_jupyter_and_can_still_be_saved(plot, sample_data, tmp_path):
    figure = plot(open_corpus(sample_data / "series"))
    assert isinstance(figure, Figure)
    for _ in range(2):
        assert Image.open(io.BytesIO(figure._repr_png_())).getbbox()
    figure.savefig(tmp_path / "figure.pdf")
    assert (tmp_path / "figure.pdf").read_bytes().startswith(b"%PDF")


def test_a_batch_that_is_not_there_is_refused():
    with pytest.raises(CollateError, match="from 0 to 0"):
        plot_batch(SECONDS, number=1)


def test_a_dataset_is_read_once_for_its_lengths():
    reads = []

    class Counting:
        def __len__(self):
            return len(DATASET)

        def __getitem__(self, index):
            reads.append(index)
            return DATASET[index]

    plot_lengths(Counting(), CONFIG)
    assert reads == [0, 1, 2, 3, 4]
