import numpy as np
import pytest
from support.corpora import build, kinds, noted
from support.signals import assert_holds

from inspector.corpus import CorpusError, open_corpus

RNG = np.random.default_rng(0)
SERIES = [RNG.normal(size=(steps, 2)).round(4).astype("f4") for steps in (20, 16, 30, 30)]
HEADER = "#About\n@problemName W\n@timeStamps %s\n@classLabel %s\n@data\n"


def ucr(separator="\t", label="{}", pad="NaN", end="\n"):
    rows = (
        [label.format(n % 2 + 1), *s[:, 0].astype(str), *[pad] * (30 - len(s))]
        for n, s in enumerate(SERIES)
    )
    return "".join(separator.join(row) + end for row in rows)


def uea(value="{}", label=":Walk"):
    lines = (":".join(",".join(map(value.format, c)) for c in s.T.astype(str)) for s in SERIES)
    return "".join(line + label + "\n" for line in lines)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("W_%s.tsv", ucr()),
        ("W_%s", ucr(",")),
        ("W_%s.txt", ucr("  ", "   {:.7e}")),
        ("W_%s.csv", "\ufeff" + ucr(";", pad="", end="\r\n").replace(".", ",")),
        ("W_%s.csv", ucr(",", end="\r")),
    ],
    ids=range(5),
)
def test_ucr(tmp_path, name, content):
    build(tmp_path, {name % split: content for split in ("TRAIN", "TEST")} | {"README.md": "# W"})
    corpus = open_corpus(tmp_path, series_rate=10, split="test")
    assert (corpus.layout, corpus.is_series, corpus.seconds[0]) == ("ucr", True, 2)
    assert corpus.clips["label"].to_list() == ["1", "2", "1", "2"]
    assert_holds(corpus, [s[:, :1] for s in SERIES])


def test_steps_in_files_named_for_splits_are_not_ucr(tmp_path):
    steps = "".join(f"{n} " + "0.5 " * 20 + "\n" for n in range(9))
    assert open_corpus(build(tmp_path, {"x_train.txt": steps})).layout == "series"
    assert len(open_corpus(tmp_path, layout="ucr")) == 9


@pytest.mark.parametrize(
    ("content", "label"),
    [
        (HEADER % ("false", "true Walk") + uea(), "Walk"),
        (HEADER % ("false", "false") + uea(label=""), None),
        (HEADER.replace("class", "target") % ("false", "true") + uea(label=":0.25"), "0.25"),
        (HEADER % ("True", "true Walk") + uea("(2007-01-01 00:00:00,{})"), "Walk"),
    ],
    ids=range(4),
)
def test_uea(tmp_path, content, label):
    corpus = open_corpus(build(tmp_path, {"W_TRAIN.ts": content, "W_TRAIN.txt": ucr()}))
    assert (corpus.layout, corpus.splits) == ("uea", ("train",))
    assert corpus.clips["label"].to_list() == [label] * 4
    assert noted(corpus, "time stamps") == ("(" in content)
    assert_holds(corpus, SERIES)
    assert_holds(open_corpus(tmp_path, series_channels=[2]), [s[:, 1:] for s in SERIES])


def test_bad_lines_cost_only_themselves(tmp_path):
    lines = "1,?,3,?:1,2,3,?:a\n1,2:1:a\n1,x:1,2:a\n?:?:a\n"
    corpus = open_corpus(build(tmp_path, {"W.ts": HEADER % ("false", "true a") + lines}))
    found = ["missing_values", "ragged_row", "bad_value", "empty"]
    assert kinds(corpus) == [(f"W.ts#{row}", kind) for row, kind in enumerate(found)]
    np.testing.assert_array_equal(corpus.reader().read(0), [[1, 1], [np.nan, 2], [3, 3]])


def test_several_data_sets_are_pointed_out(tmp_path):
    corpus = open_corpus(build(tmp_path, {f"{n}/{n}_TRAIN.tsv": ucr() for n in "AB"}))
    assert noted(corpus, "2 data sets")
    assert set(corpus.clips["label"].str.head(2)) == {"A/", "B/"}


def test_a_file_that_changed_is_refused(tmp_path):
    corpus = open_corpus(build(tmp_path, {"W_TRAIN.tsv": ucr()}))
    build(tmp_path, {"W_TRAIN.tsv": "".join(reversed(ucr().splitlines(True)))})
    with pytest.raises(CorpusError, match="has changed since it was scanned"):
        corpus.reader().read(0)
