"""Files such as `y_train.npy`, which hold a label for each row of another and are never clips."""

from __future__ import annotations

import re

import numpy as np

from ...context import Scan
from ...decode.series import arrays
from ...decode.series.channels import plain
from ...manifests.columns import is_number
from ...manifests.rows import read_cells
from ...manifests.tables import format_of
from ...manifests.text import BadManifest, read_lines
from ...problems import Unreadable
from ...splits import SPLIT

_LABEL_WORDS = {"y", "ys", "label", "labels", "target", "targets"}
_DATA_WORDS = {"x", "xs", "data", "signal", "signals", "features", "inputs", "samples"}
_NO_LABEL = ("nan", "")
_OF_SERIES = re.compile(rf"rul_|subjects?_(?:{SPLIT})\.")  # as NASA's and UCI's sets have


def is_label_name(title: str) -> bool:
    """Whether a file's stem, or an array's name, has a word such as `y` or `labels`."""
    return bool(re.search("(?i)y|label|target", title)) and not _LABEL_WORDS.isdisjoint(
        _words(title)
    )


def pairing_key(title: str) -> tuple[str, ...]:
    """What `X_train` and `train_labels` have in common."""
    return tuple(word for word in _words(title) if word not in _LABEL_WORDS | _DATA_WORDS)


def label_lists(files: list[str]) -> list[str]:
    """The text files named only for labels and a split. `y.txt` is no axis if there is no z."""
    found, known = [], {file.lower() for file in files}
    for file in filter(re.compile("(?i)(?:y|label|target|rul_|subject)[^/]*$").search, files):
        folder, _, name = file.lower().rpartition("/")
        title = file.rpartition("/")[2].rpartition(".")[0]
        is_axis = "y" in name and f"{folder}/{name.replace('y', 'z')}".lstrip("/") in known
        only_labels = re.fullmatch(f"(?:{SPLIT})?", "".join(pairing_key(title)))
        if (is_label_name(title) and only_labels and not is_axis) or _OF_SERIES.match(name):
            found.append(file)
    return found if len(found) < len(files) else []


def labels_by_row(
    scan: Scan, file: str, info: arrays.ArrayInfo | None, count: int
) -> list[str | None] | None:
    """The labels in an array, or else in a text file, if there are `count` of them."""
    try:
        values = (
            _in_array(scan.absolute(file), info, count) if info else _in_text(scan, file, count)
        )
    except (Unreadable, BadManifest, OSError):
        return None
    if len(values) != count:
        return None
    whole = all(
        is_number(value) and float(value.replace(",", ".")).is_integer() and not value.isdigit()
        for value in values
        if value not in _NO_LABEL
    )
    return [
        None if value in _NO_LABEL else str(int(float(value.replace(",", ".")))) if whole else value
        for value in values
    ]


def _in_array(path: str, info: arrays.ArrayInfo, count: int) -> list[str]:
    if info.shape[0] != count or len(info.shape) > 2 or info.kind not in "biufSU":
        return []
    table = np.asarray(arrays.load(path, info.name)).reshape(count, -1)
    if table.shape[1] == 1:
        column = np.char.decode(table[:, 0], errors="replace") if info.kind == "S" else table[:, 0]
        return [str(value).strip() for value in column]
    one_hot = (
        info.kind in "biuf" and np.isin(table, (0, 1)).all() and (table.sum(axis=1) == 1).all()
    )
    return [str(place) for place in table.argmax(axis=1)] if one_hot else []


def _in_text(scan: Scan, file: str, count: int) -> list[str]:
    form = format_of(scan, file)
    if form and len(form.columns) > 1:
        cells = read_cells(scan, file).cells
        name = f"={form.roles.get('label')}"
        return cells[name].drop_nulls().to_list() if name in cells.columns else []
    lines = read_lines(scan, file)["line"].str.strip_chars('"').to_list()
    if len(lines) == count + 1 and lines[0] not in lines[1:] and not is_number(lines[0]):
        del lines[0]  # a header
    return [] if any(re.search(r"\d[\s,;]+-?\d", line) for line in lines[:5]) else lines


def _words(title: str) -> list[str]:
    return plain(re.sub(rf"(?i)^([xy])(?={SPLIT})", r"\1_", title[:200])).split()
