import csv
import io
import multiprocessing
import pickle

import numpy as np
import polars as pl
import pytest
from support.corpora import build, ramp, wav

from inspector.corpus import CorpusError, CorpusWarning, ScanOptions, open_corpus
from inspector.present.csv_export import to_csv


@pytest.fixture
def corpus(tmp_path):
    files = {"train/é/a.wav": 1, "train/猫/b.wav": 0.5, "test/é/c.wav": 0.25}
    return open_corpus(build(tmp_path, files))


def test_select_subset_and_whole(corpus):
    assert (corpus.splits, corpus.split_chosen) == (("train", "test"), False)
    train = corpus.select("train")
    assert (train.seconds.tolist(), train.split_chosen) == ([1, 0.5], True)
    assert train.options.as_keywords() == {"split": "train"}
    assert train.subset([1]).whole() is corpus
    assert corpus.select("all").split_chosen
    assert corpus.subset([-1, 0]).seconds.tolist() == [0.5, 0.25]
    assert len(corpus.subset(corpus.seconds > 0.3)) == 2
    assert len(corpus.subset([]).reader()) == 0
    assert train.fingerprint != corpus.fingerprint != corpus.subset([2, 1, 0]).fingerprint
    for indices in ([3], [0.5], [[0]]):
        with pytest.raises(CorpusError):
            corpus.subset(indices)


def test_options_hash_and_a_corpus_pickles(corpus):
    assert hash(ScanOptions(columns={"text": "a", "path": "b"})) == hash(
        ScanOptions(columns={"path": "b", "text": "a"})
    )
    train = pickle.loads(pickle.dumps(open_corpus(corpus.path, split="train")))
    assert train.whole().fingerprint == corpus.fingerprint


def test_seconds_are_exactly_frames_over_rate(tmp_path):
    for frames in range(1001, 1040):
        wav(tmp_path / f"{frames}.wav", frames / 22_050, 22_050)
    assert open_corpus(tmp_path).seconds.tolist() == [n / 22_050 for n in range(1001, 1040)]


def test_reading_windows(corpus):
    reader = corpus.reader()
    assert reader.info(2) == ("train/猫/b.wav", 4000, 8000, 1, "猫", None, None, False)
    assert np.array_equal(reader.read(2, 100, 50) * 32768, ramp(150)[100:])
    assert reader.read(2, 3990, 50).shape == (10, 1)
    assert reader.read(2, 5000).shape == (0, 1)
    assert [len(block) for block in reader.stream(2, 3000)] == [3000, 1000]
    with pytest.raises(IndexError):
        reader.read(3)
    with pytest.raises(CorpusError, match="no paired target"):
        reader.read(0, target=True)


def test_a_slice_pickles_only_its_rows(corpus):
    part = corpus.reader().slice(2, 9)
    data = pickle.dumps(part)
    assert b"a.wav" not in data
    assert b"polars" not in data
    assert (len(part), pickle.loads(data).info(0)) == (1, corpus.reader().info(2))


def test_the_reader_works_in_a_spawned_process(corpus):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert np.array_equal(pool.apply(corpus.reader().read, (1,)), corpus.reader().read(1))


def test_a_file_that_changed_after_the_scan(corpus):
    reader, path = corpus.reader(), corpus.root / "train/é/a.wav"
    for seconds, frames in ((2, 8000), (0.5, 4000)):
        wav(path, seconds)
        with pytest.warns(CorpusWarning, match="a.wav was scanned as 1.00 s"):
            assert len(reader.read(1)) == frames
        assert sum(map(len, reader.stream(1))) == seconds * 8000
    wav(path, 1, rate=16_000)
    with pytest.raises(CorpusError, match="16000 Hz"):
        reader.read(1)
    path.unlink()
    with pytest.raises(CorpusError, match=r"a\.wav"):
        reader.read(1)


def test_no_exported_cell_is_a_formula():
    risky = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "＝1", "\r=1"]
    plain = ["a=b", "-5", '你好, "x"', "one\ntwo"]
    frame = pl.DataFrame({"=text": [*risky, *plain, "a;=1"], "n": -1.5})
    header, *rows = csv.reader(io.StringIO(to_csv(frame).decode(), newline=""))
    assert header == ["'=text", "n"]
    assert all(text.startswith("'") for text, _ in rows[: len(risky)])
    assert [text for text, _ in rows[len(risky) :]] == [*plain, "a;'=1"]
    assert {number for _, number in rows} == {"-1.5"}
