import numpy as np
import pytest
from support.corpora import build, kinds, noted

from inspector.corpus import CorpusError, open_corpus

STEPS = np.random.default_rng(0).normal(size=(30, 3)).round(3).astype("f4")


def table(header, row, separator=","):
    lines = [
        row.format(x=x, y=y, z=z, k=k, ms=1_700_000_000_000 + 20 * k, odd=k % 2)
        for k, (x, y, z) in enumerate(STEPS.astype(str))
    ]
    return "\n".join([header] * bool(header) + lines).replace("|", separator) + "\n"


def assert_steps(corpus, expected=STEPS):
    for row in range(len(corpus)):
        np.testing.assert_array_equal(corpus.reader().read(row), expected)
        np.testing.assert_array_equal(corpus.reader().read(row, 7, 5), expected[7:12])


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("timestamp|x|y|z", "{ms}|{x}|{y}|{z}"),
        ("x|y|z|elapsedTime", "{x}|{y}|{z}|{k}.5"),
        ("x|date|y|device_id|z|note", '{x}|2024-01-01T10:00:{k}|{y}|7|{z}|"a, b; c #1"'),
        ("session|site|hand|time|x|y|z|mood", "s1|lab|left|10:{k}|{x}|{y}|{z}|calm"),
        ("# t|x|y|z", "{k}|{x}|{y}|{z}"),
        ('"x"|"y"|"z"', '"r{k}"|{x}|{y}|{z}'),
        ("frame|x|y|z\ns|g|g|g", "{k}|{x}|{y}|{z}"),
        ("", "{x}|walk|{y}|{z}|10:{k}"),
    ],
)
def test_time_id_and_text_columns_are_no_channels(tmp_path, header, row, separator):
    corpus = open_corpus(build(tmp_path, {f"{n}.csv": table(header, row, separator) for n in "ab"}))
    assert (corpus.layout, len(corpus), kinds(corpus)) == ("series", 2, [])
    assert_steps(corpus)
    assert noted(corpus, "not read as channels")
    assert corpus.channel_names == ("x", "y", "z") * bool(header)


def test_an_index_and_a_sparse_column_of_notes(tmp_path):
    text = table("|x|y|z|event", "{k}|{x}|{y}|{z}|").replace(",\n", ",start\n", 1)
    assert_steps(open_corpus(build(tmp_path, {"a.csv": text})))


def test_a_temperature_called_t_is_a_channel(tmp_path):
    corpus = open_corpus(
        build(tmp_path, {"a.csv": table("T|reaction_time|uv_index", "{x}|{y}|{z}")})
    )
    assert_steps(corpus)


def test_a_clock_that_misses_a_reading_is_still_no_channel(tmp_path):
    corpus = open_corpus(build(tmp_path, {"a.csv": "time,x,y\n0.1,5,1\nnan,3,2\n0.3,4,0\n"}))
    assert corpus.reader().read(0).tolist() == [[5, 1], [3, 2], [4, 0]]


def test_a_clock_that_runs_backwards_is_no_channel(tmp_path):
    corpus = open_corpus(build(tmp_path, {"a.csv": "timestamp,x,y\n30,5,1\n20,3,2\n10,4,0\n"}))
    assert corpus.reader().read(0).tolist() == [[5, 1], [3, 2], [4, 0]]


def test_constant_columns_describe_the_file(tmp_path):
    row = "{ms}|{x}|%s|{y}|{z}|%d|r9"
    files = {
        f"day{n}/a.csv": table("time|x|Activity|y|z|subject|rig", row % (label, n))
        for n, label in enumerate(["café", "3", "{odd}"])
    }
    corpus = open_corpus(build(tmp_path, files))
    described = [("café", "0", "r9"), ("3", "1", "r9"), (None, "2", "r9")]
    assert corpus.clips["label", "speaker", "rig"].rows() == described
    assert noted(corpus, "In 1 of the series, Activity varies")
    assert_steps(corpus)
    assert set(open_corpus(tmp_path, columns={"label": "rig"}).clips["label"]) == {"r9"}


def test_a_label_for_each_step_is_named_and_can_be_kept(tmp_path):
    build(tmp_path, {f"{n}/a.csv": table("x|y|z|label", "{x}|{y}|{z}|{odd}") for n in "ab"})
    corpus = open_corpus(tmp_path)
    assert corpus.clips["label"].to_list() == ["a", "b"]
    assert noted(corpus, "label varies within series")
    assert_steps(corpus)
    kept = open_corpus(tmp_path, series_channels=["label", "x"]).reader().read(0)
    np.testing.assert_array_equal(kept, np.stack([np.arange(30) % 2, STEPS[:, 0]], 1))


def test_columns_go_by_name(tmp_path):
    files = {f"{n}.csv": table("x|y|z", "{x}|{y}|{z}") for n in "ab"}
    files["c.csv"] = table("Z|time|X|Y", "{z}|{k}|{x}|{y}")
    files["d.csv"] = table("x|w|y|z", "{x}|1.5|{y}|{z}")
    files["e.csv"] = table("x|y", "{x}|{y}")
    files["f.csv"] = table("", "{x}|{y}|{z}")
    files["g.csv"] = table("ax|ay|az", "{x}|{y}|{z}")
    corpus = open_corpus(build(tmp_path, files))
    assert kinds(corpus) == [("d.csv", "stray_column"), ("e.csv", "wrong_width")]
    assert len(corpus) == 6
    assert noted(corpus, "ax, ay, az, and were read by position")
    assert_steps(corpus)
    assert_steps(open_corpus(tmp_path, series_channels="y,x"), STEPS[:, [1, 0]])


@pytest.mark.parametrize("name", ["a.csv", "a.npy"])
def test_channels_by_number(tmp_path, name):
    np.save(tmp_path / name, STEPS) if "npy" in name else build(
        tmp_path, {name: table("", "{x}|{y}|{z}")}
    )
    assert_steps(open_corpus(tmp_path, series_channels=[3, "1"]), STEPS[:, [2, 0]])
    with pytest.raises(CorpusError, match=r"called 4. Those that it has are: 1, 2, 3"):
        open_corpus(tmp_path, series_channels=[4])


@pytest.mark.parametrize("clock", ["{k}", "{ms}"])
def test_a_clock_with_no_header_is_pointed_out(tmp_path, clock):
    corpus = open_corpus(build(tmp_path, {"a.txt": table("", clock + "|{x}|{y}|{z}", " ")}))
    assert noted(corpus, "Channel 1 looks like a time")
    assert_steps(open_corpus(tmp_path, series_channels="2,3,4"))


def test_a_width_that_counts_every_column_keeps_them_all(tmp_path):
    build(tmp_path, {"a.csv": table("time|x|y|z", "{k}|{x}|{y}|{z}")})
    assert open_corpus(tmp_path, series_columns=4).reader().read(0)[:, 0].tolist() == [*range(30)]
    assert_steps(open_corpus(tmp_path, series_columns=3))


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("10:00,,,", "has 1 value"),
        ("10:00,1,,3", "column 3 holds nothing"),
        ("10:00,NA,NA,NA", "column 2 holds 'NA'"),
        ("10:00,1,2", "has 3 values"),
    ],
)
@pytest.mark.parametrize("place", [1, 9, 31])
def test_a_bad_row_beside_a_text_column_is_never_passed_over(tmp_path, line, said, place):
    lines = table("time|x|y|z", "10:{k}|{x}|{y}|{z}").splitlines()
    lines.insert(place, line)
    with pytest.raises(CorpusError, match=f"Line {place + 1},? {said}"):
        open_corpus(build(tmp_path, {"a.csv": "\n".join(lines)}))


def test_a_label_in_a_legacy_encoding(tmp_path):
    build(tmp_path, {"a.csv": table("x|y|z|label", "{x}|{y}|{z}|бег").encode("cp1251")})
    assert noted(open_corpus(tmp_path), "a.csv is not UTF-8")
    assert open_corpus(tmp_path, text_encoding="cp1251").clips["label"].to_list() == ["бег"]


def test_prose_with_numbers_is_no_series(tmp_path):
    notes = "Recorded in 2020 by us\nWith 3 sensors, at 50 Hz\nSee the paper\n"
    corpus = open_corpus(build(tmp_path, {"a.txt": table("", "{x}|{y}|{z}"), "notes.txt": notes}))
    assert kinds(corpus) == [("notes.txt", "not_series")]
