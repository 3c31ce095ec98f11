import gzip
import io
import multiprocessing
import os
import subprocess
import sys
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile
from support.shards import tar, write_shard
from support.signals import assert_holds, signals

from inspector.corpus import CorpusError, CorpusWarning, open_corpus
from inspector.corpus.decode import disk_cache
from inspector.corpus.decode.containers import example, parquet_cells, records, tfrecord
from inspector.corpus.decode.containers.shard_file import PackedFile

CLIPS = signals(120, shortest=4000, longest=9000)
compressed = pytest.mark.parametrize("kind", ["tar.gz", "tfrecord.gz", "snappy.parquet"])


@pytest.fixture(autouse=True)
def entries(tmp_path, monkeypatch):
    monkeypatch.setenv("PADWISE_CACHE_DIR", str(tmp_path / "cache"))
    return lambda: [p for p in (tmp_path / "cache/unpacked").glob("*") if p.suffix != ".lock"]


def shards(folder, kind, clips=CLIPS):
    """Silence makes the clips compress, so that Parquet does not hold them verbatim."""
    clips = [np.concatenate([clip, np.zeros((3000, 1), "f4")]) for clip in clips]
    for half in (0, 1):
        write_shard(folder / f"c/{half}", kind, clips[60 * half :][:60])
    return open_corpus(folder / "c"), clips


@compressed
def test_only_shuffled_reading_unpacks(tmp_path, entries, kind):
    corpus, clips = shards(tmp_path, kind)
    for row in [*range(len(corpus)), 30]:
        np.testing.assert_array_equal(corpus.reader().read(row), clips[row])
    open_corpus(tmp_path / "c", verify=True)
    assert not entries()
    assert_holds(*shards(tmp_path, kind))
    assert entries()
    assert_holds(*shards(tmp_path, kind, CLIPS[::-1]))


@compressed
def test_entries_may_vanish_at_any_time(tmp_path, entries, kind):
    corpus, clips = shards(tmp_path, kind)
    assert_holds(corpus, clips)
    for entry in entries():
        entry.unlink()
    assert_holds(corpus, clips)


def test_decoded_arrays_are_unpacked_too(tmp_path, entries):
    clips = signals(40, channels=2)
    arrays = [
        {"array": (clip.T * 32768).astype("i2").tolist(), "sampling_rate": 8000} for clip in clips
    ]
    (tmp_path / "c").mkdir()
    table = pa.table({"audio": [None, *arrays]})
    pq.write_table(table, tmp_path / "c/a.parquet", row_group_size=9)
    assert_holds(open_corpus(tmp_path / "c"), clips)
    assert entries()


def test_a_cut_archive_is_unpacked_as_far_as_it_goes(tmp_path, entries):
    path = write_shard(tmp_path / "c/a", "tar.gz", CLIPS)
    path.write_bytes(path.read_bytes()[:-30_000])
    assert_holds(open_corpus(path).subset(range(100)), CLIPS[:100])
    assert entries()


def test_the_limit_holds_and_is_named(tmp_path, entries, monkeypatch):
    monkeypatch.setenv("PADWISE_UNPACKED_GB", "0.002")
    corpus, clips = shards(tmp_path, "tar.gz")
    with pytest.warns(CorpusWarning, match="is full. Raise PADWISE_UNPACKED_GB"):
        assert_holds(corpus, clips)
    assert len(entries()) == 1
    monkeypatch.setenv("PADWISE_UNPACKED_GB", "0.004")
    assert_holds(corpus, clips)
    assert len(entries()) == 2


def test_entries_not_in_use_make_way_and_old_ones_go(entries, monkeypatch):
    monkeypatch.setenv("PADWISE_UNPACKED_GB", "1e-6")
    hours = {"ancient": 200, "older": 3, "old": 2, "used": 5}
    paths = {key: disk_cache.add(key, lambda: [bytes(200)], 200) for key in hours}
    for key, path in paths.items():
        os.utime(path, (time.time() - 3600 * hours[key], os.stat(path).st_mtime))
    assert disk_cache.find("used") == paths["used"]
    assert disk_cache.add("new", lambda: [bytes(500)], 500)
    assert [key for key, path in paths.items() if os.path.exists(path)] == ["old", "used"]


def test_it_can_be_switched_off(tmp_path, entries, monkeypatch):
    monkeypatch.setenv("PADWISE_UNPACKED_GB", "0")
    assert_holds(*shards(tmp_path, "snappy.parquet"))
    assert not entries()
    monkeypatch.setenv("PADWISE_UNPACKED_GB", "lots")
    with pytest.raises(CorpusError, match="PADWISE_UNPACKED_GB is 'lots'"):
        assert_holds(*shards(tmp_path / "second", "tar.gz"))


def test_nothing_is_written_inside_the_corpus(tmp_path, monkeypatch):
    monkeypatch.setenv("PADWISE_CACHE_DIR", str(tmp_path / "c/.cache"))
    assert_holds(*shards(tmp_path, "tar.gz"))
    assert not (tmp_path / "c/.cache").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_workers_share_entries(tmp_path, entries):
    corpus, clips = shards(tmp_path, "tar.gz")
    reader = corpus.reader()

    def work(seed):
        for row in np.random.default_rng(seed).permutation(len(clips)):
            np.testing.assert_array_equal(reader.read(row), clips[row])

    context = multiprocessing.get_context("fork")
    workers = [context.Process(target=work, args=[seed], daemon=True) for seed in range(3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join(120)
    assert ([worker.exitcode for worker in workers], len(entries())) == ([0, 0, 0], 2)


def read_windows(corpus, clips, size):
    windows = [(row, at) for row, clip in enumerate(clips) for at in range(0, len(clip), size)]
    for row, at in np.random.default_rng(0).permutation(windows):
        found = corpus.reader().read(row, at, size)
        np.testing.assert_allclose(found, clips[row][at : at + size], atol=1e-5)
    return len(windows)


def spy(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(1) or real(*given))
    return calls


@pytest.mark.parametrize(("cache", "most"), [(True, 3), (False, 15)])
@pytest.mark.parametrize("form", ["WAV", "FLAC"])
def test_a_window_does_not_inflate_its_whole_recording(tmp_path, monkeypatch, form, cache, most):
    [clip] = signals(1, shortest=6_000_000, longest=6_000_001)
    soundfile.write(file := io.BytesIO(), (clip * 32768).astype("i2"), 8000, format=form)
    (shard := tmp_path / "a.tar.gz").write_bytes(gzip.compress(tar({"a.wav": file.getvalue()}), 1))
    corpus = open_corpus(shard, cache=cache)
    steps = spy(monkeypatch, PackedFile, "_advance")
    assert read_windows(corpus, [clip], 100_000) == 60
    assert len(steps) * 16384 < most * shard.stat().st_size


@pytest.mark.parametrize("kind", ["parquet", "tfrecord"])
def test_nor_parse_it_again_when_memory_is_full(tmp_path, monkeypatch, kind):
    clips = [np.tile(clip, (200, 1)) for clip in signals(3, shortest=900, longest=1000)]
    (tmp_path / "c").mkdir()
    for n, clip in enumerate(clips):
        if kind == "parquet":
            write_shard(tmp_path / f"c/{n}", "snappy.parquet", [clip])
        else:
            values = {"audio": (clip.ravel() * 32768).astype(int), "sample_rate": np.array([8000])}
            data = b"".join(records.frame(example.encode(values)))
            (tmp_path / f"c/{n}.tfrecord").write_bytes(data)
    corpus = open_corpus(tmp_path / "c")
    monkeypatch.setattr(parquet_cells._VALUES, "limit", 1)
    monkeypatch.setattr(tfrecord._SAMPLES, "limit", 1)
    parser = (parquet_cells, "_cells") if kind == "parquet" else (example, "decode")
    parses = spy(monkeypatch, *parser)
    assert read_windows(corpus, clips, 10_000) > 50
    assert 3 <= len(parses) <= 6


@compressed
def test_a_change_of_mode_unpacks_nothing_again(tmp_path, entries, kind):
    corpus, clips = shards(tmp_path, kind)
    assert_holds(corpus, clips)
    before = entries()
    for shard in (tmp_path / "c").iterdir():
        shard.chmod(0o400)
    assert_holds(corpus, clips)
    assert_holds(open_corpus(tmp_path / "c"), clips)
    assert entries() == before


STALLED_WRITER = """
import sys
from inspector.corpus.decode import disk_cache

def content():
    yield bytes(600_000)
    print(flush=True)
    sys.stdin.read()

disk_cache.add(sys.argv[1], content, 0)
"""


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("key", ["theirs", "another"])
def test_a_stalled_writer_holds_nobody_up_and_its_draft_dies_with_it(entries, monkeypatch, key):
    monkeypatch.setenv("PADWISE_UNPACKED_GB", "0.001")
    line = [sys.executable, "-c", STALLED_WRITER, "theirs"]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        [draft] = entries()
        (mine := draft.with_name("mine")).touch()
        os.utime(mine, (0, 0))
        assert disk_cache.add("theirs", lambda: [b"a"], 1) is None
        assert disk_cache.add("small", lambda: [b"a"], 1)
        assert draft.exists()
        writer.kill()
    assert disk_cache.add(key, lambda: [bytes(600_000)], 600_000)
    assert (draft.exists(), mine.exists()) == (False, True)
