import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from support.corpora import build, column, wav

from inspector.corpus import cache_folder, open_corpus
from inspector.corpus.scan import measure
from inspector.corpus.storage import index, threads


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("PADWISE_CACHE_DIR", str(tmp_path / "cache"))
    return build(tmp_path / "corpus", {f"{n:02}.wav": 0.01 for n in range(40)})


@pytest.fixture
def probed(monkeypatch):
    """The names of the files whose headers get read."""
    names, opened = [], measure.Data

    def spy(path):
        names.append(os.path.basename(path))
        return opened(path)

    monkeypatch.setattr(measure, "Data", spy)
    return names


def entries():
    return [path for path in cache_folder().rglob("*") if path.is_file()]


def test_only_changed_files_are_read_again(root, probed):
    first = open_corpus(root)
    probed.clear()
    assert open_corpus(root).fingerprint == first.fingerprint
    assert probed == []
    wav(root / "05.wav", 1)
    wav(root / "new.wav", 2)
    (root / "06.wav").unlink()
    changed = open_corpus(root)
    assert sorted(probed) == ["05.wav", "new.wav"]
    assert changed.fingerprint != first.fingerprint
    assert changed.clips.equals(open_corpus(root, cache=False).clips)


@pytest.mark.skipif(os.name == "nt", reason="Windows keeps no time of change")
def test_an_edit_that_keeps_size_and_date_is_noticed(root):
    open_corpus(root)
    before = (root / "00.wav").stat()
    time.sleep(0.02)  # File times tick coarsely.
    wav(root / "00.wav", 0.005, rate=16_000)
    os.utime(root / "00.wav", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert open_corpus(root).clips["sample_rate"][0] == 16_000


def test_an_edited_manifest_is_noticed(root):
    for text in ("one", "two"):
        build(root, {"m.csv": f"path,text\n00.wav,{text}\n"})
        assert column(open_corpus(root), "text") == {"00.wav": text}


def test_splits_share_the_index(root, probed):
    build(root, {"m.csv": "path,split\n00.wav,train\n01.wav,test\n"})
    train = open_corpus(root, split="train")
    assert probed == ["00.wav"]
    assert len(train.whole()) == 2
    open_corpus(root, split="test")
    assert probed == ["00.wav", "01.wav"]


@pytest.mark.parametrize(
    "harm", [lambda b: b"", lambda b: b[:-9], lambda b: b[:99] + b"?" + b[100:]]
)
def test_a_corrupt_index_costs_only_time(root, harm, probed):
    expected = open_corpus(root).clips
    for entry in entries():
        entry.write_bytes(harm(entry.read_bytes()))
    assert open_corpus(root).clips.equals(expected)
    assert len(probed) == 80


def test_an_unwritable_cache_costs_only_time(root):
    cache_folder().write_text("a file in the way")
    assert len(open_corpus(root)) == 40


def test_nothing_is_written_without_the_cache_or_inside_a_corpus(root, monkeypatch):
    open_corpus(root, cache=False)
    assert not cache_folder().exists()
    monkeypatch.setenv("PADWISE_CACHE_DIR", str(root / "cache"))
    assert open_corpus(root).clips["at_no_cache"].all()
    assert len(list(root.iterdir())) == 40


def test_the_corpus_opened_longest_ago_is_pruned_and_nothing_else(root, probed, monkeypatch):
    old, used, new = (build(root.parent / name, {f"{name}.wav": 1}) for name in ("a", "b", "c"))
    open_corpus(used)
    open_corpus(old)
    monkeypatch.setattr(index, "MAX_BYTES", 2.5 * entries()[0].stat().st_size)
    for entry in entries():
        os.utime(entry.parent, (0, 0))
    saved = build(cache_folder(), {"app/work.json": "x" * 10_000}) / "app/work.json"
    for corpus in (used, new, used, old):
        open_corpus(corpus)
    assert probed == ["b.wav", "a.wav", "c.wav", "a.wav"]
    assert saved.exists()


def test_a_cancelled_scan_resumes(root, probed):
    def cancel(stage, done, total):
        if stage == "Reading headers" and done >= 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        open_corpus(root, progress=cancel)
    assert 5 <= len(probed) < 40
    probed.clear()
    assert len(open_corpus(root)) == 40
    assert len(probed) <= 35


def test_scans_at_once_agree(root):
    with ThreadPoolExecutor(4) as pool:
        prints = set(pool.map(lambda _: open_corpus(root).fingerprint, range(8)))
    assert prints == {open_corpus(root, cache=False).fingerprint}
    assert len(entries()) == 1


def test_slow_files_get_threads_and_progress_stays_in_the_caller(root, monkeypatch):
    expected, opened = open_corpus(root, cache=False).clips, measure.Data
    readers, reporters = set(), set()

    def slow(path):
        readers.add(threading.get_ident())
        time.sleep(0.005)
        return opened(path)

    monkeypatch.setattr(measure, "Data", slow)
    corpus = open_corpus(root, progress=lambda *_: reporters.add(threading.get_ident()))
    assert corpus.clips.equals(expected)
    assert len(readers) > 2
    assert reporters == {threading.get_ident()}


@pytest.mark.parametrize(
    ("busy", "waiting", "threaded"),
    [(0.00003, 0.0001, False), (0.005, 0.001, False), (0.00003, 0.0005, True)],
)
def test_only_files_that_wait_get_threads(monkeypatch, busy, waiting, threaded):
    """The real threshold, under clocks that each file moves on."""
    done = []
    clocks = SimpleNamespace(
        perf_counter=lambda: len(done) * (busy + waiting), thread_time=lambda: len(done) * busy
    )
    monkeypatch.setattr(threads, "time", clocks)

    def read(item):
        done.append(threading.get_ident())
        return item

    assert [n for batch in threads.map_files(read, range(999)) for n in batch] == [*range(999)]
    assert (set(done) != {threading.get_ident()}) == threaded
