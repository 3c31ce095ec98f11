"""Many series in one text file."""

import numpy as np
import pytest
from support.corpora import build, column, noted

from inspector.corpus import CorpusError, open_corpus
from inspector.corpus.decode.series import rows, text

LENGTHS = {"7": 6, "12": 9, "3": 40}


def signal(name):
    return np.random.default_rng(int(name)).integers(-999, 999, (LENGTHS[name], 2)) / 8


def lines(form="{id},{t},{a},{b}", order="by id"):
    found = [
        (t, form.format(id=name, t=t, a=a, b=b, c=int(name) % 2))
        for name in LENGTHS
        for t, (a, b) in enumerate(signal(name))
    ]
    if order == "by time":
        found.sort(key=lambda pair: pair[0])
    if order == "shuffled":
        found = [found[n] for n in np.random.default_rng(0).permutation(len(found))]
    return "".join(f"{line}\n" for _, line in found)


def assert_parted(corpus, file="r.csv"):
    assert sorted(corpus.clips["id"]) == sorted(f"{file}#{name}" for name in LENGTHS)
    for row, id_ in enumerate(corpus.clips["id"]):
        expected = signal(id_.partition("#")[2])
        np.testing.assert_array_equal(corpus.reader().read(row), expected)
        np.testing.assert_array_equal(corpus.reader().read(row, 2, 3), expected[2:5])
    assert corpus.problems.is_empty()


@pytest.mark.parametrize("order", ["by id", "by time", "shuffled"])
@pytest.mark.parametrize("clock", ["time", "t"])
@pytest.mark.parametrize("block", [200, 1 << 17])
def test_each_id_is_a_series_in_any_order(tmp_path, monkeypatch, order, clock, block):
    monkeypatch.setattr(text, "BLOCK_BYTES", block)
    build(tmp_path, {"r.csv": f"series_id,{clock},a,b\n" + lines(order=order)})
    assert_parted(corpus := open_corpus(tmp_path, verify=block == 200))
    assert corpus.channel_names == ("a", "b")


@pytest.mark.parametrize(
    "save",
    [
        lambda table: table.replace("\n", "\r\n").encode("utf-16"),
        lambda table: table.replace("\n", "\r").rstrip().encode("utf-8-sig"),
        lambda table: "Readings\n\n" + table.replace("\n", "\n\n# note\n", 9),
        lambda table: table.replace(",", ";").replace(".", ","),
    ],
)
def test_however_it_was_saved(tmp_path, save):
    build(tmp_path, {"r.csv": save("id,time,a,b\n" + lines(order="by time"))})
    assert_parted(open_corpus(tmp_path / "r.csv"))


def test_reading_one_series_parses_no_other(tmp_path, monkeypatch):
    corpus = open_corpus(build(tmp_path, {"r.csv": "id,time,a,b\n" + lines(order="by time")}))
    parsed, parse = [], rows.parse
    monkeypatch.setattr(
        rows, "parse", lambda block, *rest: parsed.append(block) or parse(block, *rest)
    )
    corpus.reader().read(0)
    assert b"".join(parsed).count(b"\n") == LENGTHS["7"]
    build(tmp_path, {"r.csv": "id,time,a,b\n" + lines()})
    with pytest.raises(CorpusError, match="has changed"):
        corpus.reader().read(0)


def test_labels_come_from_a_column(tmp_path):
    build(
        tmp_path,
        {
            "r.csv": "row_id,id,measurement_number,a,b,label\n"
            + lines("{id}_{t},{id},{t},{a},{b},{c}")
        },
    )
    assert_parted(corpus := open_corpus(tmp_path))
    assert corpus.clips["label"].to_list() == ["1", "0", "1"]


@pytest.mark.parametrize(
    "names", [("y_train.csv", "y_test.csv"), ("train_meta.csv", "test_meta.csv")]
)
def test_labels_come_from_the_table_of_the_same_split(tmp_path, names):
    files = dict.fromkeys(["X_train.csv", "X_test.csv"], "series_id,time,a,b\n" + lines())
    files |= {
        names[0]: "series_id,group_id,floor\n3,1,5\n7,1,6\n12,1,7\n",
        names[1]: "series_id,group_id,floor\n3,1,8\n7,1,8\n20,2,8\n21,2,8\n",
    }
    corpus = open_corpus(build(tmp_path, files), columns={"label": "floor"})
    assert corpus.clips["split", "label"].rows() == [
        *(("test", label) for label in ("8", None, "8")),
        *(("train", label) for label in "675"),
    ]


def test_a_trial_of_each_subject_is_a_series_of_its_own(tmp_path):
    table = "".join(
        f"{who},{trial},{n}.5,1\n" for who in "AB" for trial in (1, 2) for n in (3, 1, 2)
    )
    corpus = open_corpus(build(tmp_path, {"r.csv": "subject,trial,a,b\n" + table}))
    assert column(corpus, "speaker") == {f"r.csv#{who}-{n}": who for who in "AB" for n in (1, 2)}


def test_without_a_header_the_id_must_be_named(tmp_path):
    build(tmp_path, {"train_1.txt": lines("{id} {a} {b}  "), "RUL_1.txt": "112\n98\n69\n"})
    whole = open_corpus(tmp_path)
    assert whole.clips["id"].to_list() == ["train_1.txt"]
    assert noted(whole, "looks like 3 series") and noted(whole, "--column id=column_1")
    assert "column_1" in whole.manifest_columns
    assert_parted(corpus := open_corpus(tmp_path, columns={"id": "column_1"}), "train_1.txt")
    assert not noted(corpus, "column_1 was not used")


def test_an_id_that_comes_and_goes_parts_nothing_unasked(tmp_path):
    table = "time,stimulus_id,a\n" + "".join(f"{n},{n // 4 % 2},0.5\n" for n in range(20))
    corpus = open_corpus(build(tmp_path, {"r.csv": table}))
    assert len(corpus) == 1 and noted(corpus, "--column id=stimulus_id")
    build(tmp_path, {"r.csv": "id,time,a,b\n" + lines()})
    assert len(open_corpus(tmp_path, columns={"id": ""})) == 1


def test_one_channel_with_names_for_ids(tmp_path):
    table = "id,value\n" + "".join(f"{name},{n}.5\n" for name in ("ab", "cd") for n in range(4))
    corpus = open_corpus(build(tmp_path, {"r.csv": table}))
    assert column(corpus, "frames") == {"r.csv#ab": 4, "r.csv#cd": 4}


def test_lists_of_labels_and_subjects_are_never_clips(tmp_path):
    files = {
        "X_train.txt": "1.5 2.5\n" * 3,
        "y_train.txt": "1\n2\n1\n",
        "subject_train.txt": "4\n4\n5\n",
    }
    corpus = open_corpus(build(tmp_path, files))
    assert corpus.clips["id"].to_list() == ["X_train.txt"]
    assert noted(corpus, "y_train.txt has labels")


def test_without_a_header_the_steps_numbers_are_no_channel(tmp_path):
    build(tmp_path, {"r.txt": lines("{id} {t} {a} {b}")})
    assert_parted(corpus := open_corpus(tmp_path, columns={"id": "column_1"}), "r.txt")
    assert noted(corpus, "not read as channels: column 2")


def test_ids_that_are_named_like_a_clock_are_pointed_out(tmp_path):
    build(tmp_path, {"r.csv": "sample,time,a,b\n" + lines()})
    assert noted(open_corpus(tmp_path), "--column id=sample")
    assert_parted(open_corpus(tmp_path, columns={"id": "sample"}))
