"""Series in .npy, .npz and .mat files."""

import numpy as np
import pytest
from scipy.io import savemat
from support.corpora import build, noted

from inspector.corpus import CorpusError, open_corpus


def noise(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype("f4")


def saved(root, **arrays):
    for name, array in arrays.items():
        np.save(root / name, array)
    return root


def assert_signals(corpus, expected):
    assert len(corpus) == len(expected)
    for row, signal in enumerate(expected):
        np.testing.assert_array_equal(corpus.reader().read(row), signal.reshape(len(signal), -1))


@pytest.mark.parametrize(
    ("shapes", "time_last"),
    [
        ([(12, 500), (12, 500)], True),
        ([(80, 20), (80, 31)], True),
        ([(20, 80), (31, 80)], False),
        ([(500, 3), (500, 3)], False),
        ([(1, 80, 20), (1, 80, 31)], True),
    ],
)
def test_time_is_the_axis_that_varies_or_else_the_longer(tmp_path, shapes, time_last):
    signals = [noise(*shape) for shape in shapes]
    corpus = open_corpus(saved(tmp_path, a=signals[0], b=np.asfortranarray(signals[1])))
    assert_signals(corpus, [x.squeeze().T if time_last else x for x in signals])


def test_the_option_says_otherwise(tmp_path):
    saved(tmp_path, a=noise(20, 80))
    assert noted(open_corpus(tmp_path), "--series-time-axis")
    assert_signals(open_corpus(tmp_path, series_time_axis="first"), [noise(20, 80)])
    assert_signals(open_corpus(tmp_path, series_columns=80), [noise(20, 80)])
    with pytest.raises(CorpusError, match="first or last"):
        open_corpus(tmp_path, series_time_axis="1")


def test_row_and_column_vectors_are_one_channel(tmp_path):
    corpus = open_corpus(saved(tmp_path, a=noise(1, 30), b=noise(40, 1), c=noise(50)))
    assert corpus.clips["frames", "channels"].rows() == [(30, 1), (40, 1), (50, 1)]


@pytest.mark.parametrize("shape", [(4, 3, 50), (4, 50, 3), (4, 50), (4, 1, 50)])
@pytest.mark.parametrize(
    "labels",
    [
        np.array([0, 2, 1, 0]),
        np.array([[0.0], [2], [1], [0]]),
        np.eye(3)[[0, 2, 1, 0]],
        np.array([*"0210"]),
    ],
)
def test_a_stack_gives_a_labelled_clip_for_each_row(tmp_path, shape, labels):
    corpus = open_corpus(saved(tmp_path, X_train=noise(*shape), y_train=labels))
    assert_signals(corpus, [x if len(x) == 50 else x.T for x in noise(*shape)])
    assert corpus.clips["id", "label", "split"].row(1) == ("X_train.npy#1", "2", "train")
    assert open_corpus(tmp_path / "X_train.npy").clips.equals(corpus.clips)


def test_stacks_in_one_file_and_labels_in_a_list(tmp_path):
    np.savez_compressed(
        tmp_path / "all.npz",
        x_train=noise(2, 9),
        y_train=[5, 6],
        x_test=noise(3, 9),
        y_test=[7, 8, 9],
    )
    corpus = open_corpus(tmp_path, split="test")
    assert_signals(corpus, noise(3, 9))
    assert corpus.clips["label"].to_list() == [*"789"]
    other = saved(
        build(tmp_path / "other", {"labels.csv": "label\nsit\nrun\n"}), data=noise(2, 9, 2)
    )
    assert open_corpus(other).clips["label"].to_list() == ["sit", "run"]


def test_labels_that_do_not_fit_are_named_and_are_no_clip(tmp_path):
    corpus = open_corpus(saved(tmp_path, X=noise(4, 9, 2), y=np.arange(5)))
    assert (len(corpus), corpus.has("label")) == (4, False)
    assert noted(corpus, "y.npy has labels that were not used")


def test_an_axis_called_y_is_a_clip(tmp_path):
    assert len(open_corpus(saved(tmp_path, acc_x=noise(9), acc_y=noise(9), acc_z=noise(9)))) == 3


@pytest.mark.parametrize("save", [lambda path, **arrays: savemat(f"{path}.mat", arrays), np.savez])
def test_a_file_with_one_signal_and_its_notes(tmp_path, save):
    save(tmp_path / "a", y=noise(2, 30), t=np.arange(30), fs=250, label="sit", note=[1])
    corpus = open_corpus(tmp_path)
    assert_signals(corpus, [noise(2, 30).T])
    assert corpus.clips["label", "fs"].row(0) == ("sit", 250)
    assert noted(corpus, "--series-rate 250")
    save(tmp_path / "a", X097_DE=noise(30), X097_FE=noise(31))
    with pytest.raises(CorpusError, match=r"X097_DE, X097_FE.*--column path=NAME"):
        open_corpus(tmp_path)
    assert_signals(open_corpus(tmp_path, columns={"path": "FE"}), [noise(31)])


def test_a_struct_with_a_list_of_labels_that_has_no_header(tmp_path):
    for name in ("A01", "A02"):
        savemat(tmp_path / f"{name}.mat", {"ECG": {"sex": "Male", "data": noise(12, 90)}})
    corpus = open_corpus(build(tmp_path, {"REFERENCE.csv": "A01,N\nA02,AF\n"}))
    assert corpus.clips["frames", "channels"].rows() == [(90, 12)] * 2
    assert corpus.clips["label"].to_list() == ["N", "AF"]


def test_bad_files_are_problems_and_nothing_is_unpickled(tmp_path):
    np.savez(tmp_path / "good", noise(9))
    np.savez(tmp_path / "objects", np.array([{}], object))
    newer = b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM"
    build(
        tmp_path,
        {"cut.npz": (tmp_path / "good.npz").read_bytes()[:99], "junk.mat": "no", "new.mat": newer},
    )
    corpus = open_corpus(tmp_path)
    expected = {
        "cut.npz": "corrupt",
        "junk.mat": "corrupt",
        "new.mat": "unsupported",
        "objects.npz": "not_series",
    }
    assert (len(corpus), dict(corpus.problems["path", "kind"].rows())) == (1, expected)


def test_a_missing_label_is_no_class(tmp_path):
    np.save(tmp_path / "X.npy", np.zeros((3, 50, 2)))
    np.save(tmp_path / "y.npy", [1, np.nan, 0])
    assert open_corpus(tmp_path).clips["label"].to_list() == ["1", None, "0"]
