"""A table gives the same clips however it was saved."""

import csv
import gzip
import io

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.corpora import build, noted

from inspector.corpus import CorpusError, open_corpus
from inspector.corpus.manifests import text as text_module
from inspector.corpus.manifests.numbers import parse_numbers

CLEAN = "path,duration,text,label\na.wav,1.5,Café crème,007\nb.wav,2.25,NA,null\n"
ROWS = [("a.wav", 1.5, "Café crème", "007"), ("b.wav", 2.25, "NA", "null")]
GERMAN = CLEAN.replace(",", ";").replace("1.5", "1,5").replace("2.25", "2,25")


def read(root, content, name="m.csv"):
    return open_corpus(build(root, {name: content}) / name)


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.encode(code) for code in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\r\r\n", "\n\n", ",,\n", "\n,,,\n")),
        *(CLEAN.replace(",", mark) for mark in (";", "\t", "|", " , ")),
        *(
            title + CLEAN
            for title in ("My clips\n\n", "Audio,,,\n", "# made, by hand\n", "sep=,\n")
        ),
        GERMAN,
        "sep=;\n" + GERMAN,
        CLEAN.rstrip(),
        CLEAN.replace("crème", "crème\0"),
        f"```csv\n{CLEAN}```\n",
        CLEAN.replace("a.wav,1.5", ",(ms),,\na.wav,1500").replace("2.25", "2250"),
        CLEAN + "Total,3.75,,\n",
        CLEAN.replace("b.wav", "path,duration,text,label\nb.wav"),
        CLEAN.replace("path,duration,text", ' File Name ,"Duration (s)",TRANSCRIPT'),
        CLEAN.replace("duration", "durationMs").replace("1.5", "1500").replace("2.25", '"2,250"'),
        CLEAN.replace("1.5", "00:00:01.500").replace("2.25", "2250 ms"),
        "".join(",".join(f'"{c}"' for c in line.split(",")) + "\n" for line in CLEAN.splitlines()),
    ],
)
def test_same_clips(tmp_path, content):
    corpus = read(tmp_path, content)
    assert corpus.clips["id", "seconds", "text", "label"].rows() == ROWS
    assert corpus.problems.is_empty()


@pytest.mark.parametrize(
    ("encoding", "sentence"),
    [
        ("cp1251", "Сегодня хорошая погода, и мы пойдём гулять в парк после обеда"),
        ("gb18030", "今天天气很好，我们下午一起去公园散步，然后回家吃晚饭"),
        ("cp932", "今日はとても良い天気なので、午後は公園へ散歩に行きます"),
        ("cp1252", "Die Größe der Straße ist für uns schön – “überall”"),
    ],
)
def test_windows_code_pages(tmp_path, encoding, sentence):
    corpus = read(tmp_path, f"path\tduration\ttext\na.wav\t1\t{sentence}\n".encode(encoding))
    assert corpus.clips["text"][0] == sentence
    assert noted(corpus, encoding)
    assert [n.fix.option for n in corpus.notices if n.kind == "guess"] == ["text_encoding"]


def test_a_named_encoding_holds_for_every_file_with_no_byte_order_mark(tmp_path):
    files = {"a.wav": 1, "a.txt": "да".encode("koi8-r"), "b.wav": 1, "b.txt": "\ufeffнет"}
    assert open_corpus(build(tmp_path, files)).clips["text"][0] != "да"
    corpus = open_corpus(tmp_path, text_encoding="KOI8-R")
    assert (corpus.clips["text"].to_list(), corpus.notices) == (["да", "нет"], ())
    assert "not valid utf-8" in open_corpus(tmp_path, text_encoding="utf8").problems["message"][0]
    for name in ("klingon", "hex"):
        with pytest.raises(CorpusError, match="no text encoding"):
            open_corpus(tmp_path, text_encoding=name)


@pytest.mark.parametrize("named", [None, "gbk"])
def test_gbk_lines_that_are_also_valid_utf8_stay_gbk(tmp_path, named):
    texts = ["目前", "学校", "今天天气很好，我们下午一起去公园散步，然后回家吃晚饭"]
    rows = "duration,text\n" + "".join(f"1,{text}\n" for text in texts)
    build(tmp_path, {"m.csv": rows.encode("gbk")})
    assert open_corpus(tmp_path, text_encoding=named).clips["text"].to_list() == texts


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_late_accent_decides_the_encoding(tmp_path, monkeypatch, encoding):
    monkeypatch.setattr(text_module, "BLOCK_BYTES", 300_000)
    rows = "duration,text\n" + "1,plain words\n" * 40_000 + "1,un café très serré\n"
    assert read(tmp_path, rows.encode(encoding)).clips["text"][-1] == "un café très serré"


@pytest.mark.parametrize("mark", [",", "\t", "|"])
def test_lone_quotes_swallow_nothing(tmp_path, mark):
    texts = ['"Well', "plain", 'he said"', '"Stop" she said', '5" disk']
    rows = [f"{n}.wav{mark}{text}{mark}1" for n, text in enumerate(texts)]
    corpus = read(tmp_path, "\n".join([mark.join(["path", "text", "duration"]), *rows]))
    assert corpus.clips["text"].to_list() == texts


@given(st.lists(st.text('ab ,;"\né', min_size=1, max_size=8), min_size=1, max_size=5), st.data())
def test_what_the_csv_module_writes_reads_back(tmp_path_factory, texts, data):
    texts = [f"x{text}y" for text in texts]
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=data.draw(st.sampled_from(",;\t")))
    writer.writerows(
        [("path", "text", "duration"), *((f"{n}.wav", t, 1) for n, t in enumerate(texts))]
    )
    assert read(tmp_path_factory.mktemp("t"), buffer.getvalue()).clips["text"].to_list() == texts


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("size", [16, 37, 64])
def test_block_edges_do_not_matter(tmp_path, monkeypatch, encoding, size):
    monkeypatch.setattr(text_module, "BLOCK_BYTES", size)
    rows = "".join(f'{n}.wav,"café\r\nau lait",1\r\n' for n in range(12))
    corpus = read(tmp_path, f"path,text,duration\r\n{rows}z.wav,x,no\r\n".encode(encoding))
    assert corpus.clips["text"].to_list() == ["café\nau lait"] * 12
    assert "row 26" in corpus.problems["message"].item()


def test_a_manifest_that_expands_absurdly_is_refused(tmp_path):
    packed = gzip.compress(b"path,duration\n") + gzip.compress(b"a.wav,1\n" * 10**6) * 100
    with pytest.raises(CorpusError, match=r"m\.csv\.gz.*200 times"):
        read(tmp_path, packed, "m.csv.gz")


def test_extra_cells(tmp_path):
    corpus = read(tmp_path, "path,duration,text\na.wav,1,well, then\n")
    assert corpus.clips["text"][0] == "well, then"
    corpus = read(tmp_path, "path,duration\na.wav,1,5\nb.wav,2\n")
    assert (len(corpus), corpus.problems["kind"].to_list()) == (1, ["bad_row"])


def test_one_column_with_decimal_commas(tmp_path):
    assert read(tmp_path, "duration\n1,5\n2,125\n3\n").seconds.tolist() == [1.5, 2.125, 3]


def test_a_row_of_totals_is_no_clip(tmp_path):
    corpus = read(tmp_path, "who,duration\nsum,1\nann,2\nTotal,3\n")
    assert (corpus.seconds.tolist(), corpus.skipped) == ([1, 2], {"rows of totals": 1})


def test_a_table_with_no_header(tmp_path):
    corpus = read(tmp_path, "a.wav,1.5,hello there\nb.wav,2.0,bye\n")
    assert corpus.clips["seconds", "text"].rows() == [(1.5, "hello there"), (2, "bye")]
    assert noted(corpus, "no header")


@pytest.mark.parametrize(
    ("cells", "whole", "expected"),
    [
        (["1,234", "2,5"], False, [1.234, 2.5]),
        (["1,234", "2.5"], False, [1234, 2.5]),
        (["1.234,5", "1,234.5", "1 234,5"], False, [1234.5] * 3),
        (["16,000", "800"], True, [16_000, 800]),
        (["16.000", "800"], True, [16_000, 800]),
        (["1500.125", "2.500"], True, [1500.125, 2.5]),
        (["1:30", "2 min", "1e1", "+.5", "inf", "3 cats"], False, [90, 120, 10, 0.5, None, None]),
    ],
)
def test_numbers(cells, whole, expected):
    assert parse_numbers(pl.Series("n", cells), whole=whole).to_list() == expected


def test_limits_are_refused_with_a_message(tmp_path, monkeypatch):
    monkeypatch.setattr(text_module, "BLOCK_BYTES", 64)
    monkeypatch.setattr(text_module, "MAX_LINE_BYTES", 1000)
    with pytest.raises(CorpusError, match="Line 2 is over"):
        read(tmp_path, "path,duration\n" + "x" * 2000)
    with pytest.raises(CorpusError, match="nested too deeply"):
        read(tmp_path, '[{"path": "a.wav", "x": ' + "[" * 900_000, "m.json")


@given(st.text('{}[]":,;|\t\n\r a.wv1-#\\\0', max_size=60), st.data())
def test_garbage_gives_clips_or_a_message(tmp_path_factory, garbage, data):
    name, start = data.draw(
        st.sampled_from(
            [
                ("m.csv", ""),
                ("m.csv", "path,duration,offset,text\n"),
                ("m.txt", "a.wav|x\n"),
                ("m.tsv", "/root\na.wav\t1\n"),
                ("m.jsonl", '{"audio_filepath": "a.wav"}\n'),
                ("m.json", '[{"id": "a", "supervisions": [], '),
                ("wav.scp", ""),
                ("segments", ""),
            ]
        )
    )
    root = build(tmp_path_factory.mktemp("t"), {"a.wav": 1})
    try:
        corpus = read(root, start + garbage, name)
    except CorpusError as error:
        assert str(root) in str(error)
    else:
        assert corpus.clips["id"].n_unique() == corpus.clips["id"].count() == len(corpus)
        assert (corpus.seconds > 0).all()
        assert corpus.problems["path", "kind", "message"].null_count().row(0) == (0, 0, 0)
