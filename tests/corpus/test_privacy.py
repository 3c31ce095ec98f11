"""Only their owner can read the index, the caches and the app's saved work."""

import os

import pytest
from support.shards import write_shard
from support.signals import assert_holds, signals

from inspector.corpus import open_corpus
from inspector.corpus.storage import index
from inspector.ui.state.store import Store


@pytest.fixture
def own(tmp_path, monkeypatch):
    for name in ("cache", "data"):
        monkeypatch.setenv(f"PADWISE_{name.upper()}_DIR", str(tmp_path / "own" / name))
    before = os.umask(0o022)
    yield tmp_path / "own"
    os.umask(before)


def readable_by_others(folder):
    for path in folder.iterdir():
        if path.stat().st_mode & 0o077:
            yield from readable_by_others(path) if path.is_dir() else [path]


@pytest.mark.parametrize("start", ["scan", "app"])
def test_new_and_existing_files_are_private(own, tmp_path, start):
    clips = signals(60, shortest=4000, longest=9000)
    shard = write_shard(tmp_path / "c/a", "tar.gz", clips)
    assert_holds(open_corpus(shard), clips)
    for name in ("recent", "tabs/a", "corpora/b"):
        Store(own / "data").put(name, "a transcript")
    assert {path.name for path in own.glob("cache/*")} == {"index", "unpacked"}
    assert not list(readable_by_others(own))

    (own / "cache/app").mkdir()
    (own / "cache/app/recent.json").write_text("[]")
    (own / "cache/mine.txt").write_text("not padwise's")
    for path in own.rglob("*"):
        path.chmod(0o755)
    open_corpus(shard) if start == "scan" else Store(own / "data")
    assert list(readable_by_others(own)) == [own / "cache/mine.txt"]


def test_pruning_the_index_spares_the_users_files(own, sample_data, monkeypatch):
    monkeypatch.setattr(index, "MAX_BYTES", 1)
    (own / "cache/index/mine").mkdir(parents=True)
    (own / "cache/index/mine/notes").write_text("keep")
    open_corpus(sample_data / "series")
    assert (own / "cache/index/mine/notes").read_text() == "keep"
