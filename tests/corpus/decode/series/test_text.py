import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.corpus.decode.series import text
from inspector.corpus.problems import Unreadable

VALUES = np.array([[0.5, -1.25, 3.0], [1e-3, 2.5, -7.0], [4.0, 0.0, 6.5], [8.0, 9.75, 1.0]], "f4")


def table(separator=" ", end="\n", cell="{}", before="", after=""):
    rows = (separator.join(cell.format(v) for v in row) for row in VALUES.astype(str))
    return "".join(before + row + after + end for row in rows)


def parsed(path, start=0, steps=1 << 40):
    return np.concatenate(list(text.window(str(path), start, steps)))


@pytest.fixture
def file(tmp_path):
    def write(content):
        path = tmp_path / "series.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    return write


SAVED = {
    "spaces": table(),
    "tabs": table("\t"),
    "commas": table(","),
    "comma and space": table(", "),
    "semicolons": table(";"),
    "aligned": table(cell="{:>9}"),
    "crlf": table(",", "\r\n"),
    "cr": table(",", "\r"),
    "doubled cr": table(",", "\r\r\n"),
    "no last line end": table().rstrip(),
    "bom": table(",").encode("utf-8-sig"),
    "utf-16": ("µ\tb\tc\r\n" + table("\t", "\r\n")).encode("utf-16"),
    "utf-16 big-endian, no bom": table().encode("utf-16-be"),
    "utf-32": table().encode("utf-32"),
    "windows header": ("°C;µV;é\n" + table(";")).encode("cp1252"),
    "decimal commas": table(";").replace(".", ","),
    "decimal commas in tabs": table("\t").replace(".", ","),
    "decimal commas in spaces": table(" ").replace(".", ","),
    "quoted": table(",", cell='"{}"'),
    "quoted decimal commas": table("|", cell='"{}"').replace(".", ",").replace("|", ","),
    "header": "x,y,z\n" + table(","),
    "header and units": "x y z\ng g g\n" + table(),
    "title": "Trial 7\n\nrate,50\nx,y,z\n" + table(","),
    "title in a sheet": "Export 2024,,\n,,\nx,y,z\n" + table(",") + ",,\n,,\n",
    "excel hint": "sep=;\nx;y;z\n" + table(";"),
    "pandas header": "0,1,2\n" + table(","),
    "comments": "# 1 2 3\n% 4\n" + table(after="  # note") + "// end\n",
    "blank lines": "\n\n" + table(end="\n \n"),
    "trailing separator": table(";", after=";"),
    "trailing space": table(after=" "),
    "empty first column": ",x,y,z\n" + table(",", before=","),
    "typeset minus": table().replace("-", "−"),
    "times": "time,x,y,z\n" + table(",", before="2024-01-01 10:00:00,"),
    "times in tabs": table("\t", before="2024-01-01 10:00\t"),
    "dates in words": table(",", before="3 Jan 2024 at 10,", after=",take 2"),
    "words in tabs": table("\t", after="\ttake 2"),
    "totals": "at,x,y,z\n" + table(",", before="noon,") + "Total,1,2,3\n",
    "pandas header with an index": ",0,1,2\n" + table(",", before="a,"),
    "names": table(before="left "),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(file, form):
    path = file(SAVED[form])
    assert text.measure(path)[:2] == VALUES.shape
    np.testing.assert_array_equal(parsed(path), VALUES)


def test_nan_and_infinity_are_numbers(file):
    found = parsed(file("nan -inf\nNaN Infinity\nNAN +1E2\n"))
    np.testing.assert_array_equal(found, [[np.nan, -np.inf], [np.nan, np.inf], [np.nan, 100]])


def test_a_first_row_of_counting_integers_is_data(file):
    assert parsed(file("0 1 2\n3 4 5\n")).tolist() == [[0, 1, 2], [3, 4, 5]]


@pytest.mark.parametrize(
    ("content", "kind", "said"),
    [
        ("a b\n1 2\n\n3 4\n5\n", "ragged_row", "Line 5 has 1 value, where other rows have 2"),
        ("1 2\n3 4 5\n6\n", "ragged_row", "Line 2 has 3"),
        ("1 2 3\n4  5\n", "ragged_row", "Line 2 has 2"),
        ("1\t2\t3\n4\t\t5\n", "ragged_row", "Line 2 has 2"),
        ("1,2,3\n4,,5\n", "bad_value", "Line 2, column 2 holds nothing"),
        ("1,,3\n4,5,6\n", "bad_value", "Line 1, column 2 holds nothing"),
        ("1,2,3\n4,5 6\n", "ragged_row", "Line 2 has 2"),
        ("1 2 oops\n4 5 6\n", "bad_value", "Line 1, column 3 holds 'oops'"),
        ("1 oops\n4 5\n", "bad_value", "Line 1, column 2 holds 'oops'"),
        ("n/a,2,3\n4,5,6\n", "bad_value", "Line 1, column 1 holds 'n/a'"),
        ("NA 2\n" * 5 + "4 5\n", "bad_value", "Line 1, column 1 holds 'NA'"),
        ("about 1,2,3\n4,5,6\n", "bad_value", "Line 1, column 1"),
        ("1,2,\n4,5,6\n7,8,9\n", "ragged_row", "Line 1 has 2"),
        (" 1  2\n 3  4/5\n", "bad_value", "Line 2, column 2"),
        ("1,2\n3,NA\n", "bad_value", "'NA'"),
        ("1,2\n#N/A,4\n", "bad_value", "'#N/A'"),
        ("1.234,5;2\n1,5;3\n", "bad_value", "Line 1"),
        ("1,234\t5\n2,345\t6\n", "bad_value", "decimals or thousands"),
        ('"1,234",5\n', "bad_value", "decimals or thousands"),
        ("1 2\n3 4\n\0\0\0\0", "not_series", "binary"),
        ("1,(2.5)\n3,(4.5)\n", "bad_value", "Line 1, column 2"),
        ("1;1 200,5\n3;1 201,5\n", "bad_value", "Line 1, column 2"),
        ("Just some words.\n", "not_series", "no row of numbers"),
        ("", "empty", "empty"),
        ("version https://git-lfs.github.com/spec/v1\nsize 12\n", "lfs_pointer", "git lfs pull"),
        (b"1 " * (5 << 20), "not_series", "over 4 MB"),
    ],
    ids=lambda value: str(value[:20]),
)
def test_a_scan_names_the_problem(file, content, kind, said):
    with pytest.raises(Unreadable, match=said) as caught:
        text.measure(file(content))
    assert caught.value.kind == kind


def test_a_misspelt_number_is_named_when_it_is_read(file):
    with pytest.raises(Unreadable, match=r"Line 2, column 1 holds '1\.2\.3'"):
        parsed(file("1 2\n1.2.3 4\n"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_windows_and_line_numbers_hold_across_blocks(file, monkeypatch, encoding):
    monkeypatch.setattr(text, "BLOCK_BYTES", 256)
    values = np.arange(3000, dtype="f4").reshape(-1, 3)
    lines = "x y z\r\n" + "".join(f"{a} {b} {c}\r\n" for a, b, c in values)
    path = file(lines.encode(encoding))
    assert text.measure(path).steps == 1000
    for start, steps in [(990, 50), (0, 1), (500, 100), (3, 997), (13, 1), (999, 1)]:
        np.testing.assert_array_equal(parsed(path, start, steps), values[start : start + steps])
    with pytest.raises(Unreadable, match="Line 1002 has 2"):
        text.measure(file((lines + "1 2\r\n").encode(encoding)))


def test_a_window_skips_the_blocks_before_it_once_they_are_known(file, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 256)
    path = file("".join(f"{n}.0 0.0\n" for n in range(5000)))
    parsed(path, 4900, 1)
    checked = []
    check = text.rows._checked
    monkeypatch.setattr(text.rows, "_checked", lambda *args: checked.append(1) or check(*args))
    assert parsed(path, 4000, 2)[:, 0].tolist() == [4000, 4001]
    assert len(checked) <= 3


@given(
    st.text('012.-e ,;\t\r\n\n\n#"xn', max_size=40), st.sampled_from(["", "1.0 2.0\n", "1.0,2.0\n"])
)
def test_any_text_is_refused_or_read_at_its_scanned_size(tmp_path_factory, tail, head):
    path = tmp_path_factory.getbasetemp() / "fuzz.txt"
    path.write_bytes((head + tail).encode())
    try:
        shape, found = text.measure(str(path)), parsed(path)
    except Unreadable:
        return
    assert found.shape == shape[:2]
