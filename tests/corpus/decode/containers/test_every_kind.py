import gzip
import os

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.corpora import noted
from support.shards import KINDS, tar, write_shard
from support.signals import assert_holds, encoded, signals

from inspector.corpus import CorpusError, open_corpus

every_kind = pytest.mark.parametrize("kind", KINDS)


@every_kind
@pytest.mark.parametrize("keep_date", [False, True])
def test_a_shard_that_changed_is_refused(tmp_path, kind, keep_date):
    clips = signals(4, shortest=900, longest=901)
    path = write_shard(tmp_path / "a", kind, clips)
    reader, before = open_corpus(tmp_path).reader(), path.stat()
    path.chmod(0o600)
    np.testing.assert_array_equal(reader.read(0), clips[0])
    write_shard(tmp_path / "a", kind, clips[::-1])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns + (not keep_date)))
    for read in (reader.read, lambda row: list(reader.stream(row))):
        with pytest.raises(CorpusError, match=f"a.{kind} has changed since it was scanned"):
            read(0)
    assert_holds(open_corpus(tmp_path), clips[::-1])


@every_kind
def test_other_columns_stay_with_the_clips(tmp_path, kind):
    columns = {"text": ["a", "b"], "accent": ["Akan", "né"], "fold": [1, 2], "score": [0.5, 0.25]}
    write_shard(tmp_path / "a", kind, signals(2), **columns)
    corpus = open_corpus(tmp_path)
    assert corpus.clips[list(columns)].to_dict(as_series=False) == columns
    assert sorted(corpus.extra_columns) == ["accent", "fold", "score"]
    assert {notice.kind for notice in corpus.notices} <= {"note"}


@every_kind
def test_what_is_not_used_is_named(tmp_path, kind):
    write_shard(tmp_path / "a", kind, signals(1), start=[0.5], mel=[[0.5] * 999])
    corpus = open_corpus(tmp_path, columns={"label": "mood"})
    assert noted(corpus, "not read: mel.")
    assert noted(corpus, "start may mark a part")
    assert noted(corpus, "mood of the shards is not used")


def test_a_second_column_of_audio_is_named_with_a_remedy(tmp_path):
    noisy, clean = signals(2), signals(2, seed=1)
    write_shard(tmp_path / "a", "parquet", noisy, clean=[{"bytes": encoded(c)} for c in clean])
    assert noted(open_corpus(tmp_path), "--column path=clean")
    assert_holds(open_corpus(tmp_path, columns={"path": "clean"}), clean)


@pytest.mark.parametrize("name", ["a.tar.gz", "a.tfrecord.gz"])
def test_an_archive_that_expands_absurdly_is_refused(tmp_path, name):
    start = gzip.compress(tar({}))
    (tmp_path / name).write_bytes(start + gzip.compress(bytes(10**7)) * 1000)
    with pytest.raises(CorpusError, match=r"no usable clips") as caught:
        open_corpus(tmp_path / name)
    assert "over 200 times its size" in caught.value.problems["message"].str.join()[0]


def test_parquet_that_expands_absurdly_is_refused(tmp_path):
    table = pa.table({"audio": [bytes(10**7)] * 9})
    pq.write_table(table, tmp_path / "a.parquet", compression="zstd", use_dictionary=False)
    with pytest.raises(CorpusError, match="over 200 times its size"):
        open_corpus(tmp_path)


@every_kind
def test_spellings_of_one_split_label_or_speaker_are_one(tmp_path, kind):
    names = ["caf\u00e9", "cafe\u0301"]
    write_shard(
        tmp_path / "a", kind, signals(2), split=["Train", "train"], label=names, speaker=names
    )
    clips = open_corpus(tmp_path, split="train").clips
    assert clips["split", "label", "speaker"].rows() == [("train", names[0], names[0])] * 2
