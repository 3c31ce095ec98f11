"""An edited corpus is right in the loader, in workers, in memos and in exported code."""

import pickle

import numpy as np
import polars as pl
import pytest
from support.corpora import build
from support.exported import HOSTILE

from inspector import CollateConfig, CorpusError, make_dataloader, open_corpus, recommend
from inspector.corpus.editing import is_reserved
from inspector.corpus.health.statistics import STATISTICS
from inspector.corpus.pattern import DESCRIBED
from inspector.corpus.table import CLIP_SCHEMA
from inspector.export.snippets import corpus_source

SPLITS = ["train"] * 8 + ["dev"] * 2 + ["test"] * 2
HALVES = {"train": 0.5, "test": 0.5}
label, wer = pl.col("label"), pl.col("wer")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    rows = "".join(f"{n}.wav,{'abc'[n % 3]},{s},{n / 10}\n" for n, s in enumerate(SPLITS))
    files = {f"{n}.wav": 0.1 + n / 100 for n in range(12)}
    return build(tmp_path_factory.mktemp("c"), files | {"m.csv": "path,label,split,wer\n" + rows})


@pytest.fixture
def corpus(folder):
    return open_corpus(folder)


def test_columns_come_from_arrays_expressions_and_single_values(corpus):
    edited = corpus.with_columns(
        (wer * 10).alias("wer"),
        label=np.arange(12),
        speaker="ann",
        text=["", float("nan"), *"abcdefghij"],
        kind_of=label.cast(pl.Categorical),
        good=wer < 0.1,
    )
    expected = {"label": "1", "speaker": "ann", "text": None, "wer": 1, "kind_of": "b"}
    assert edited[1].items() >= (expected | {"good": False}).items()
    assert edited.reader().fields(1, expected) == expected
    assert (corpus[1]["label"], edited.fingerprint != corpus.fingerprint) == ("b", True)


def test_the_loader_and_its_workers_get_the_edits(folder):
    train = open_corpus(folder, split="train")
    recommend(train)  # What this remembers must not reach the edited corpus.
    upper = label.map_elements(lambda name: "".join(map(str.upper, name)), return_dtype=pl.String)
    edited = train.filter(label != "c").with_columns(label=upper, fold=range(6))
    for each in (edited, pickle.loads(pickle.dumps(edited))):
        config = recommend(each).config.updated({"items.passthrough": ["fold"]})
        assert config.labels.vocabulary == ("A", "B")
    one = {"batching.strategy": "random", "batching.batch_seconds": None, "batching.batch_size": 6}
    [batch] = make_dataloader(edited, config.updated(one), num_workers=1)
    found = zip(batch["ids"], batch["labels"].tolist(), map(int, batch["fold"]), strict=True)
    assert sorted(found) == [(f"{n}.wav", n % 3, k) for k, n in enumerate((0, 1, 3, 4, 6, 7))]


def test_no_edit_lets_test_clips_into_training_unasked(corpus):
    moved = corpus.select("train").with_columns(split=["train"] * 6 + ["dev"] * 2)
    for edited in (corpus.filter(wer > 0), corpus.with_columns(fold=1), moved):
        with pytest.raises(CorpusError, match="Choose one"):
            make_dataloader(edited, CollateConfig())
    assert moved.whole().clips["split"].to_list() == ["train"] * 6 + ["dev"] * 4 + ["test"] * 2


def test_a_leak_follows_the_edited_splits(tmp_path):
    files = {"a.wav": 0.1, "b.wav": 0.1, "m.csv": "path,text\na.wav,x\na.wav,y\nb.wav,z\n"}
    edited = open_corpus(build(tmp_path, files)).with_columns(split=["train", "test", "train"])
    assert edited.select("train").filter(pl.col("seconds") > 0).leaked.tolist() == [True, False]


def test_several_splits(corpus):
    assert corpus.select("test", "dev").clips.equals(corpus.clips[8:])
    assert corpus.select(["dev", "dev"]).splits == ("dev",)
    with pytest.raises(CorpusError, match=r"'tset'.*train, dev, test"):
        corpus.select("train", "tset")


@pytest.mark.parametrize(
    "edit",
    [
        lambda c: c.select("train", "dev"),
        lambda c: c.select("dev").select("all"),
        lambda c: c.subset([9, 2, 2]),
        lambda c: c.filter(wer > 0.3),
        lambda c: c.select("train").filter([True, False] * 4).with_columns(text=HOSTILE),
        lambda c: c.select("all").with_columns(**{"a b": wer / wer, "label": wer}),
        lambda c: c.with_columns(split=["test", "train"] * 6),
        lambda c: c.with_columns(split=["test", "train"] * 6).select("test"),
        lambda c: c.select("train", "dev").resplit(HALVES).select("test"),
        lambda c: c.resplit(HALVES).select("train").resplit(HALVES, seed=1),
        lambda c: c.resplit({"dev": 0.2, "test": 0.2}).select("dev", "test"),
        lambda c: c.with_columns(speaker=label).resplit(HALVES, "speaker").select("train"),
    ],
)
def test_exported_code_opens_the_same_clips(corpus, edit):
    edited, names = edit(corpus), {"open_corpus": open_corpus}
    exec(corpus_source(edited), names)
    expected = edited if edited.split_chosen else edited.select("train")
    assert names["corpus"].clips.equals(expected.clips)
    assert names["corpus"].split_chosen


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda c: c.with_columns(seconds=1), "sets the column 'seconds' itself"),
        (lambda c: c.with_columns(fold=[1]), "1 values for 12 clips"),
        (lambda c: c.with_columns(fold=np.zeros((12, 2))), "one number or string"),
        (lambda c: c.with_columns(fold={"0.wav": 1}), "in the order of the clips"),
        (lambda c: c.with_columns([1] * 12), "name each column"),
        (lambda c: c.with_columns(split="all"), "split's name"),
        (lambda c: c.filter(pl.col("cer") < 1), "cer.*wer"),
        (lambda c: c.filter([0, 1] * 6), "or a mask"),
        (lambda c: c.filter(lambda clip: True), "filter"),
        (lambda c: c.select([]), "names of splits"),
    ],
)
def test_mistakes_get_a_message(corpus, edit, words):
    with pytest.raises(CorpusError, match=words):
        edit(corpus)


def test_every_column_that_padwise_sets_is_reserved():
    assert {name for name in (*CLIP_SCHEMA, *STATISTICS) if not is_reserved(name)} == {*DESCRIBED}
