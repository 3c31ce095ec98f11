"""The options with which a user describes a corpus: a pattern, a table to join, a workbook."""

import datetime

import polars as pl
import pytest
import xlsxwriter
from support.corpora import build, column, noted

from inspector.corpus import CorpusError, open_corpus
from inspector.corpus.problems import CorpusWarning
from inspector.export.snippets import corpus_source

NAMES = {"cry/ann-1-hungry.wav": 1, "cry/bob-02-tired.WAV": 1, "calm/other.wav": 1}


def values(corpus, name):
    return corpus.clips[name].to_list()


def test_a_pattern_gives_roles_and_columns_and_counts_what_it_misses(tmp_path):
    corpus = open_corpus(build(tmp_path, NAMES), pattern="{speaker}-{take:d}-{}.wav")
    rows = [("calm", None, None), ("cry", "ann", 1), ("cry", "bob", 2)]
    assert corpus.clips["label", "speaker", "take"].rows() == rows
    assert noted(corpus, "does not match 1 name, such as other.wav")
    corpus = open_corpus(tmp_path, pattern="{state}/{}-{}-{label}.wav")
    assert corpus.clips["state", "label"].rows() == [
        (None, None),
        ("cry", "hungry"),
        ("cry", "tired"),
    ]


def test_a_pattern_gives_splits_and_withdraws_the_guess_that_it_belies(tmp_path):
    build(
        tmp_path,
        {f"{who}_{use}_{n}.wav": 1 for who, use in (("ann", "A"), ("bo", "B")) for n in (1, 2)},
    )
    assert values(open_corpus(tmp_path), "label")[0] == "ann"
    corpus = open_corpus(tmp_path, pattern="{speaker}_{split}_{}.wav", split="B")
    assert corpus.clips["speaker", "label"].rows() == [("bo", None)] * 2


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("{speaker}.flac", "matches no file. One is called other.wav"),
        ("{}.wav", "names no column"),
        ("{a:q}.wav", "malformed"),
        ("{a}-{my label}.wav", "brace"),
        ("{a}" + "{}" * 20, "over 12 fields"),
    ],
)
def test_a_bad_pattern_is_refused(tmp_path, pattern, message):
    with pytest.raises(CorpusError, match=message):
        open_corpus(build(tmp_path, NAMES), pattern=pattern)


@pytest.mark.parametrize("place", ["c/s.csv", "s.csv"])
@pytest.mark.parametrize(
    "table",
    [
        "id,wer\na/1.wav,0.5\nb/2.wav,nan\ngone.wav,1\n",
        "Scores\n\nfile;wer\n1.wav;0,5\n",
        "which,wer\n1,0.5\n",
        "id,path,wer\n77,C:\\data\\a\\1.wav,0.5\n",
        '{"audio_filepath": "/old/a/1.wav", "wer": 0.5}\n',
    ],
)
def test_a_joined_table_adds_columns_and_removes_nothing(tmp_path, place, table):
    build(tmp_path, {"c/a/1.wav": 1, "c/b/2.wav": 1, "c/b/3.wav": 1, place: table})
    corpus = open_corpus(tmp_path / "c", join=tmp_path / place)
    assert corpus.clips["label", "wer"].rows() == [("a", 0.5), ("b", None), ("b", None)]
    assert corpus.problems.is_empty()
    assert str(tmp_path / place) in corpus.sources


def test_predictions_replace_no_transcript_unless_told_to(tmp_path):
    build(
        tmp_path,
        {"c/m.csv": "path,text\na.wav,one\n", "c/a.wav": 1, "p.csv": "id,text,fix\na.wav,won,1\n"},
    )
    corpus = open_corpus(tmp_path / "c", join=tmp_path / "p.csv")
    assert corpus.clips["text", "joined_text"].rows() == [("one", "won")]
    for name, text in (("text", "won"), ("fix", "1")):
        told = open_corpus(tmp_path / "c", join=tmp_path / "p.csv", columns={"text": name})
        assert values(told, "text") == [text]


def test_segments_are_joined_by_id_or_by_their_start(tmp_path):
    rows = [
        {"audio_filepath": f, "offset": t, "duration": 1}
        for f, t in (("a.wav", 0), ("a.wav", 2), ("b.wav", 1))
    ]
    build(tmp_path, {"c/m.jsonl": rows, "c/a.wav": 4, "c/b.wav": 4})
    build(tmp_path, {"p.jsonl": [row | {"pred_text": f"p{n}"} for n, row in enumerate(rows)][::-1]})
    corpus = open_corpus(tmp_path / "c", join=tmp_path / "p.jsonl")
    assert values(corpus, "pred_text") == ["p0", "p1", "p2"]
    corpus.clips.select("id", "path", loss=pl.Series([1.5, 2, 3])).write_parquet(
        tmp_path / "s.parquet"
    )
    assert values(open_corpus(tmp_path / "c", join=tmp_path / "s.parquet"), "loss") == [1.5, 2, 3]


def test_row_numbers_are_not_taken_for_numbered_files(tmp_path):
    build(tmp_path, {"c/1.wav": 1, "c/2.wav": 1, "s.csv": "id,file,wer\n1,2.wav,7\n2,1.wav,5\n"})
    assert values(open_corpus(tmp_path / "c", join=tmp_path / "s.csv"), "wer") == [5, 7]


def test_a_table_that_cannot_be_joined_is_refused(tmp_path):
    build(tmp_path, {"c/a.wav": 1, "s.csv": "id,score,clip_no\nz,1,a\n"})
    with pytest.raises(CorpusError, match="No row of") as caught:
        open_corpus(tmp_path / "c", join=tmp_path / "s.csv")
    assert "clip_no" in caught.value.manifest_columns
    assert values(
        open_corpus(tmp_path / "c", join=tmp_path / "s.csv", columns={"id": "clip_no"}), "score"
    ) == [1]
    with pytest.raises(CorpusError, match="is not a file"):
        open_corpus(tmp_path / "c", join=tmp_path / "t.csv")
    with pytest.raises(CorpusError, match="outside"):
        open_corpus(tmp_path / "c", join=tmp_path / "s.csv", confine=tmp_path / "c")


def test_exported_code_carries_the_options(tmp_path, monkeypatch):
    monkeypatch.chdir(build(tmp_path, {"c/ann-1.wav": 1, "s.csv": "id,wer\nann-1.wav,0.5\n"}))
    corpus, names = (
        open_corpus("c", pattern="{speaker}-{}.wav", join="s.csv"),
        {"open_corpus": open_corpus},
    )
    monkeypatch.chdir("c")
    exec(corpus_source(corpus), names)
    assert names["corpus"].clips["speaker", "wer"].rows() == [("ann", 0.5)]


def test_the_columns_of_a_table_that_does_not_match_are_offered(tmp_path):
    corpus = open_corpus(
        build(tmp_path, {"xc1.wav": 1, "birds.csv": "number,genus\n1,wren\n2,owl\n"})
    )
    assert [n.fix.option for n in corpus.notices if n.fix] == ["columns"]
    assert corpus.manifest_columns == ("number", "genus")


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "mm:ss.0"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)


def test_a_workbook_is_a_table_and_its_sheets_are_splits(tmp_path):
    build(tmp_path, {"a.wav": 3, "b.wav": 3, "~$list [1].xlsx": b"\x03ann\0\0\0"})
    head, second = ["File name", "start", "end", "label", "text"], datetime.time(0, 0, 1, 500_000)
    workbook(
        tmp_path / "list [1].xlsx",
        About=[["Recorded in May"]],
        Train=[["Clips"], [], head, ["a.wav", 0.25, second, "007", 'Ça "va",\nbien']],
        test=[head, ["b.wav", 1, 3, 7, "NA"]],
    )
    for path in (tmp_path, tmp_path / "list [1].xlsx"):
        corpus = open_corpus(path, text_encoding="cp1251")
        rows = [(1.25, "007", 'Ça "va",\nbien', "train"), (2, "7", "NA", "test")]
        assert corpus.clips["seconds", "label", "text", "split"].rows() == rows
        assert corpus.problems.is_empty()
        assert noted(corpus, "were not read: About.")


def test_a_workbook_is_joined_and_a_damaged_one_is_named(tmp_path):
    workbook(tmp_path / "s.xlsx", Sheet1=[["clip", "mos"], ["a", 4.5]])
    build(tmp_path, {"c/a.wav": 1, "c/cut.xlsx": (tmp_path / "s.xlsx").read_bytes()[:900]})
    corpus = open_corpus(tmp_path / "c", join=tmp_path / "s.xlsx")
    assert column(corpus, "mos") == {"a.wav": 4.5}
    assert "damaged" in corpus.problems["message"].item()


@pytest.mark.parametrize("title", [[], [[], ["Clips"], []]])
def test_an_error_in_a_workbook_is_no_time_and_no_label(tmp_path, title):
    rows = [["file", None, "start", "end", "label"], *[["a.wav", None, 1, 2, "yes"]] * 3]
    with xlsxwriter.Workbook(build(tmp_path, {"a.wav": 3}) / "m.xlsx") as book:
        book.add_worksheet("Empty")
        sheet = book.add_worksheet()
        for number, row in enumerate(title + rows):
            sheet.write_row(number, 1, row)
        for row, place in ((1, 3), (2, 4), (3, 5)):
            sheet.write_formula(len(title) + row, place, "=1/0", None, "#DIV/0!")
    corpus = open_corpus(tmp_path)
    assert corpus.clips["id", "label"].rows() == [("a.wav#1.0-2.0", None)]
    assert corpus.problems["kind"].to_list() == ["bad_row"] * 2


def test_a_failed_lookup_saved_as_csv_is_no_start(tmp_path):
    build(tmp_path, {"a.wav": 3, "m.csv": "file,start,end\na.wav,1,2\na.wav,#N/A,3\n"})
    corpus = open_corpus(tmp_path)
    assert (len(corpus), corpus.problems["kind"].to_list()) == (1, ["bad_row"])


def test_a_patterns_roles_may_have_capitals(tmp_path):
    corpus = open_corpus(build(tmp_path, NAMES), pattern="{Speaker}-{}-{}.wav")
    assert values(corpus, "speaker") == [None, "ann", "bob"]


def test_lists_of_labels_are_joined_from_parquet(tmp_path):
    pl.DataFrame({"id": ["a"], "labels": [["dog", "car"]]}).write_parquet(tmp_path / "s.parquet")
    corpus = open_corpus(build(tmp_path / "c", {"a.wav": 1}), join=tmp_path / "s.parquet")
    assert values(corpus, "label") == ["dog,car"]


def test_segments_are_joined_by_a_start_in_milliseconds(tmp_path):
    build(tmp_path, {"c/a.wav": 3, "c/m.csv": "file,offset,duration\na.wav,0.5,1\na.wav,2,1\n"})
    build(tmp_path, {"s.csv": "file,start_ms,errors\na.wav,2000,7\na.wav,500,3\n"})
    assert values(open_corpus(tmp_path / "c", join=tmp_path / "s.csv"), "errors") == [3, 7]


def test_the_manifest_of_a_split_that_is_no_more_is_named(tmp_path):
    corpus = open_corpus(build(tmp_path / "c", {"train/a.wav": 1, "test/b.wav": 1}))
    corpus.write(tmp_path / "out", "csv")
    with pytest.warns(CorpusWarning, match="also holds test.csv"):
        corpus.with_columns(split="train").write(tmp_path / "out", "csv")
