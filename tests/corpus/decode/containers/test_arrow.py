import shutil

import pyarrow as pa
import pytest
from support.peers import require
from support.shards import write_shard
from support.signals import assert_holds, encoded, signals

from inspector.corpus import open_corpus
from inspector.plan import starting_config


def test_what_save_to_disk_writes(tmp_path):
    datasets = require("datasets")
    clips = signals(4)
    names = datasets.ClassLabel(names=["no", "yes"])
    features = datasets.Features(audio=datasets.Audio(decode=False), label=names)
    audio = [{"bytes": encoded(clip, "FLAC"), "path": None} for clip in clips]
    dataset = datasets.Dataset(pa.table({"audio": audio, "label": [1, 0, 0, 1]})).cast(features)
    both = datasets.DatasetDict({"held_out": dataset, "train": dataset})
    both.save_to_disk(tmp_path, num_shards={"held_out": 1, "train": 2})
    for stale in ("cache-1f.arrow", "data-00000-of-00001.arrow"):
        shutil.copy(tmp_path / "held_out/data-00000-of-00001.arrow", tmp_path / "train" / stale)
    corpus = open_corpus(tmp_path)
    assert (corpus.layout, corpus.splits) == ("arrow", ("train", "held_out"))
    assert corpus.clips["label"].to_list() == ["yes", "no", "no", "yes"] * 2
    assert corpus.clips["at_coding"].unique().to_list() == ["file"], "read without Arrow"
    assert corpus.problems.is_empty()
    assert_holds(corpus, clips * 2)
    assert_holds(open_corpus(tmp_path / "train"), clips)


@pytest.mark.parametrize("form", ["arrow", "parquet"])
@pytest.mark.parametrize(
    ("names", "labels", "kind"),
    [
        (["yes", "no", "unused", "down"], [0, 3, 1, 0], "class"),
        (["2.5", "0.5", "Dog, bark"], [0, 1, 2, 0], "class"),
        (["rain", "dog", "car"], [[0, 1], [2], [1], [0, 2]], "multi_hot"),
    ],
)
def test_a_class_label_keeps_its_numbers(tmp_path, form, names, labels, kind):
    datasets = require("datasets")
    label = datasets.ClassLabel(names=names)
    features = datasets.Features(
        audio=datasets.Audio(decode=False), label=label if kind == "class" else datasets.List(label)
    )
    audio = [{"bytes": encoded(clip, "FLAC"), "path": None} for clip in signals(4)]
    dataset = datasets.Dataset(pa.table({"audio": audio, "label": labels})).cast(features)
    dataset.save_to_disk(tmp_path) if form == "arrow" else dataset.to_parquet(
        tmp_path / "a.parquet"
    )
    corpus = open_corpus(tmp_path)
    for source in corpus, open_corpus(tmp_path).subset([0, 1]):
        found = starting_config(source).labels
        assert (found.kind, list(found.vocabulary)) == (kind, names)
    relabelled = corpus.with_columns(label=list("baba"))
    assert starting_config(relabelled).labels.vocabulary == ("a", "b")


@pytest.mark.parametrize("writer", [pa.ipc.new_stream, pa.ipc.new_file])
@pytest.mark.parametrize("compression", [None, "zstd"])
@pytest.mark.parametrize("decoded", [True, False])
def test_other_forms_of_arrow(tmp_path, writer, compression, decoded):
    clips = signals(7)
    arrays = [{"array": clip[:, 0], "sampling_rate": 8000} for clip in clips]
    table = pa.table({"audio": arrays if decoded else list(map(encoded, clips))})
    options = pa.ipc.IpcWriteOptions(compression=compression)
    with writer(str(tmp_path / "a.arrow"), table.schema, options=options) as sink:
        sink.write_table(table, 3)
    assert_holds(open_corpus(tmp_path), clips)


def test_a_cut_file_keeps_its_whole_batches(tmp_path):
    clips = signals(5)
    path = write_shard(tmp_path / "a", "arrow", clips)
    path.write_bytes(path.read_bytes()[:-100])
    corpus = open_corpus(tmp_path)
    assert corpus.problems["message"][0].startswith("Nothing from row 3 on can be read")
    assert_holds(corpus, clips[:3])
