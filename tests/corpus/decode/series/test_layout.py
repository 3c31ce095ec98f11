import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from support.corpora import build

from inspector.corpus import CorpusError, open_corpus


def write(folder, widths):
    rng = np.random.default_rng(0)
    tables = [rng.normal(size=(20 + n, width)).astype("f4") for n, width in enumerate(widths)]
    for number, values in enumerate(tables):
        np.savetxt(folder / f"{number}.txt", values)
    return tables


def kinds(corpus):
    return dict(corpus.problems.select("path", "kind").iter_rows())


def test_a_stray_first_column_is_dropped_and_reported(tmp_path):
    tables = write(tmp_path, [4, 5, 5, 5, 7])
    (tmp_path / "README.txt").write_text("1 2 3 4\n")
    corpus = open_corpus(tmp_path)
    assert (corpus.layout, corpus.is_series) == ("series", True)
    assert corpus.seconds.tolist() == [20, 21, 22, 23]
    assert kinds(corpus) == {f"{n}.txt": "stray_column" for n in (1, 2, 3)} | {
        "4.txt": "wrong_width"
    }
    assert "Line 1 has 7 columns, not 4" in corpus.problems.filter(path="4.txt")["message"][0]
    assert any("4 columns: 1. With 5: 3." in note for note in corpus.notes)
    for row in range(4):
        np.testing.assert_array_equal(corpus.reader().read(row), tables[row][:, -4:])


@pytest.mark.parametrize(
    ("widths", "chosen", "width", "clips"),
    [
        ([4, 4, 7], None, 4, 2),
        ([3, 4, 4, 4, 5, 5], None, 4, 5),
        ([4, 5, 5], 5, 5, 2),
        ([5], 4, 4, 1),
    ],
)
def test_the_width(tmp_path, widths, chosen, width, clips):
    write(tmp_path, widths)
    corpus = open_corpus(tmp_path, series_columns=chosen)
    assert corpus.clips["channels"].to_list() == [width] * clips


def test_a_width_that_no_file_has_is_an_error(tmp_path):
    write(tmp_path, [4, 4])
    with pytest.raises(CorpusError, match="has 4 columns, not 9"):
        open_corpus(tmp_path, series_columns=9)


def test_rate_classes_and_splits(tmp_path):
    for name in ("train/sit", "train/run", "test/sit"):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "a.CSV").write_text("time,x,y\n" + "12:00,1.5,2\n" * 25)
    corpus = open_corpus(tmp_path, series_rate=12.5, split="train")
    assert corpus.clips.select("label", "seconds", "channels").rows() == [
        ("run", 2, 2),
        ("sit", 2, 2),
    ]
    assert corpus.problems.is_empty()


def test_a_ragged_row_is_found_by_a_normal_scan(tmp_path):
    write(tmp_path, [4, 4])
    with open(tmp_path / "1.txt", "a") as file:
        file.write("1 2 3\n")
    corpus = open_corpus(tmp_path)
    assert len(corpus) == 1
    assert corpus.problems["message"][0].startswith("Line 22 has 3 values")


@pytest.mark.parametrize("dtype", ["<f4", ">f8", "i2", "f2"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_npy(tmp_path, dtype, order):
    values = np.arange(120).reshape(30, 4).astype(dtype, order=order)
    np.save(tmp_path / "a.npy", values)
    reader = open_corpus(tmp_path).reader()
    np.testing.assert_array_equal(reader.read(0), values)
    np.testing.assert_array_equal(reader.read(0, 7, 5), values[7:12])
    np.testing.assert_array_equal(np.concatenate(list(reader.stream(0, 7))), values)


class Marks:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_bad_npy_files_are_problems_and_never_unpickled(tmp_path):
    np.save(tmp_path / "good.npy", np.ones(9))
    np.save(tmp_path / "pickle.npy", np.array([Marks(tmp_path / "ran")], object))
    np.save(tmp_path / "cube.npy", np.ones((2, 2, 2)))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "good.npy").read_bytes()[:-20])
    (tmp_path / "junk.npy").write_bytes(b"\x93NUMPY\x02\x00\xff\xff\xff\xff{")
    corpus = open_corpus(tmp_path, verify=True)
    assert corpus.clips.select("id", "frames").rows() == [("cut.npy", 6), ("good.npy", 9)]
    refused = dict.fromkeys(["pickle.npy", "cube.npy", "junk.npy"], "not_series")
    assert kinds(corpus) == refused | {"cut.npy": "truncated"}
    assert not (tmp_path / "ran").exists()


def test_audio_with_numbers_beside_it_is_not_series(tmp_path, sample_data):
    (tmp_path / "a.mp3").write_bytes((sample_data / "messy/clips/good-00.mp3").read_bytes())
    (tmp_path / "a.txt").write_text("1 2 3\n")
    assert not open_corpus(tmp_path).is_series


def test_memory_does_not_grow_with_a_file(tmp_path):
    (tmp_path / "long.txt").write_bytes(b"0.125 0.25 0.5 1.0\n" * 1_000_000)
    corpus = open_corpus(tmp_path, cache=False)
    corpus.reader().read(0, 0, 1)
    tracemalloc.start()
    try:
        reader = open_corpus(tmp_path, cache=False).reader()
        assert sum(map(len, reader.stream(0))) == 1_000_000
        assert tracemalloc.get_traced_memory()[1] < 4 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.skipif(sys.platform == "win32", reason="no fork")
def test_forked_workers_read_series_after_the_parent_has_used_polars_and_arrow(sample_data):
    script = """
import sys
from inspector.collate import CollateConfig
from inspector.corpus import open_corpus
from inspector import make_dataloader

corpus = open_corpus(sys.argv[1])
corpus.reader().read(0)
options = {"num_workers": 2, "multiprocessing_context": "fork", "timeout": 60}
batches = list(make_dataloader(corpus, CollateConfig(), **options))
assert {batch["inputs"].shape[2] for batch in batches} == {4}
assert sum(int(batch["mask"].sum()) for batch in batches) == corpus.clips["frames"].sum()
"""
    command = [sys.executable, "-c", script, str(sample_data / "series")]
    subprocess.run(command, check=True, timeout=180, cwd=sample_data.parent)


def test_a_table_labels_the_series(tmp_path):
    files = {f"runs/{n}.csv": "x,y\n1,2\n3,4\n" for n in range(3)}
    files["labels.csv"] = "file,label,split\nruns/0.csv,a,train\n1.csv,b,test\n9.csv,c,test\n"
    corpus = open_corpus(build(tmp_path, files))
    assert corpus.clips["label", "split"].rows() == [("a", "train"), ("b", "test"), (None, None)]
    assert corpus.problems["path", "kind"].rows() == [("9.csv", "missing")]


@pytest.mark.parametrize("name", ["{}.csv", "obs{}"])
@pytest.mark.parametrize("header", ["length,width,height", "start,end,x", "x,y,z"])
def test_series_are_not_taken_for_manifests(tmp_path, name, header):
    files = {name.format(n): f"{header}\n1,2,3\n4,5,6\n" for n in range(2)}
    corpus = open_corpus(build(tmp_path, files))
    assert (corpus.layout, corpus.clips["frames"].to_list()) == ("series", [2, 2])


@pytest.mark.parametrize(
    ("table", "first"),
    [("1,5\n2,05\n3,1\n", [1.5]), ("volts\n1,5\n2,5\n3,1\n", [1.5]), ("1,5\n2,0\n3,1\n", [1, 5])],
)
def test_one_column_of_decimal_commas(tmp_path, table, first):
    assert open_corpus(build(tmp_path, {"a.txt": table}))[0]["audio"][0].tolist() == first
