"""Series in arrays: which array is the signal, which axis is time, and which hold a clip a row."""

from __future__ import annotations

import json
import math
import posixpath
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from ....collate.notices import Fix
from ....wording import join_names
from ...context import Scan
from ...decode.series import arrays
from ...decode.series.arrays import ArrayInfo, as_matrix
from ...decode.series.channels import ROLES, Choice, choose, kind_of
from ...decode.series.size import MAX_COLUMNS
from ...manifests.columns import EXTRA
from ...problems import Unreadable
from ...splits import split_in_name
from .labels import is_label_name, labels_by_row, pairing_key

_RATE_NAMES = re.compile(r"(?i)(?:.*\.)?(?:fs|sr|s?rate|sampl(?:e|ing)_?(?:rate|freq\w*))")
_LEAST_STEPS = 8
_MOST_LIKELY_CHANNELS = 32
"""With more than this, as in a spectrogram, the longer axis may well not be time."""


@dataclass
class Array:
    """`title` is what it is called: its file's stem, unless the file holds several."""

    file: str
    info: ArrayInfo
    title: str
    scalars: dict[str, str] = field(default_factory=dict)
    labels: list[str | None] | None = None
    is_stack: bool = False

    @property
    def matrix(self) -> tuple[int, ...]:
        """The shape of each of its clips."""
        return as_matrix(self.info.shape[self.is_stack :])


def measure_arrays(
    scan: Scan, files: list[str], label_lists: list[str], choice: Choice
) -> pl.DataFrame:
    """A row for each clip, as `files._SCHEMA` has it, with `path` and where the clip is in it.

    `label_lists` are text files that may hold a label for each row of an array.
    """
    found = _signals(scan, _list_arrays(scan, files, choice), label_lists)
    time_last = _is_time_last(scan, [array.matrix for array in found])
    shared = Counter(array.file for array in found)

    @cache
    def form(width: int) -> str:
        if width > MAX_COLUMNS:
            raise Unreadable(
                "wrong_width", f"It has {width:,} channels, and the limit is {MAX_COLUMNS:,}."
            )
        kept, _ = choose((), width, range(width), choice._replace(roles=()), lambda _: [])
        return json.dumps(((), width, kept, ()))

    rows: list[dict[str, Any]] = []
    for array in found:
        turned = time_last if time_last is not None else array.matrix[0] == 1
        turned &= len(array.info.shape) - array.is_stack > 1
        steps, width = array.matrix[:: -1 if turned else 1]
        try:
            row = {"path": array.file, "frames": steps, "line": 0, "form": form(width)}
        except Unreadable as error:
            scan.problem(array.file, error.kind, error.reason)
            continue
        row |= {
            "at_array": array.info.name or None,
            "at_time_last": turned or None,
            **array.scalars,
        }
        if array.info.damage:
            row |= {"kind": "truncated", "message": array.info.damage}
        if not array.is_stack:
            rows.append(row)
            continue
        prefix = f"{array.info.name}/" * (shared[array.file] > 1)
        row = {"named_split": split_in_name(array.title)} | row
        for place in range(array.info.shape[0]):
            label = {"own_label": array.labels[place]} if array.labels else {}
            rows.append(row | {"part": f"{prefix}{place}", "at_row": place} | label)
    return pl.DataFrame(rows, infer_schema_length=None)


def _describe(path: str) -> tuple[str | None, ...]:
    try:
        return json.dumps(arrays.describe(path)), None, None
    except Unreadable as error:
        return None, error.kind, error.reason
    except OSError as error:
        return None, "unreadable", f"The file can't be read: {error.strerror}."


def _list_arrays(scan: Scan, files: list[str], choice: Choice) -> list[list[Array]]:
    """The arrays that may be signals or labels, grouped by their folder or by their shared file."""
    schema = dict.fromkeys(("arrays", "kind", "message"), pl.String)
    table = scan.measure_files("arrays", files, _describe, schema, "Counting steps")
    table = table.with_columns(path=pl.Series(files, dtype=pl.String))
    scan.add_problems(table.drop_nulls("kind"))
    groups: defaultdict[str, list[Array]] = defaultdict(list)
    told = {name: role for role, name in choice.roles if role in ROLES}
    for file, text in table.drop_nulls("arrays").select("path", "arrays").iter_rows():
        infos = [ArrayInfo(name, tuple(shape), *rest) for name, shape, *rest in json.loads(text)]
        scalars = {}
        for name, value in ((info.name, info.value) for info in infos if info.value):
            role = told.get(name) or kind_of(name)
            is_role = role in ROLES and scan.options.column_map.get(role, name) == name
            scalars[f"own_{role}" if is_role else EXTRA + name] = value
            if _RATE_NAMES.fullmatch(name) and scan.options.series_rate is None:
                fix = Fix("If that is its rate, use it", "series_rate", value)
                scan.note(f"{file} has {name} = {value}.", "unused", fix, topic="stored rate")
        rest = [i for i in infos if not i.name or (math.prod(i.shape) > 1 and i.kind != "O")]
        rest = [i for i in rest if not (len(i.shape) == 1 and kind_of(i.name) == "time")] or rest
        scan.other_columns += [info.name for info in infos[:100] if info.name]
        folder, name = posixpath.split(file)
        if not rest:
            text = f"It holds no array of numbers, and nothing is unpickled. {arrays.REMEDY}"
            scan.problem(file, "not_series", text)
        elif len(rest) == 1:
            groups[folder].append(Array(file, rest[0], name[:-4], scalars))
        else:
            groups[file] += [Array(file, info, info.name, scalars) for info in rest]
    return list(groups.values())


def _signals(scan: Scan, groups: list[list[Array]], label_lists: list[str]) -> list[Array]:
    """The arrays that are clips or stacks of clips. The rest are used as labels, or reported."""
    by_file: defaultdict[str, list[Array]] = defaultdict(list)
    for group in groups:
        for array in _without_labels(scan, group, label_lists):
            by_file[array.file].append(array)
    every = [array for group in by_file.values() for array in group]
    stacked = {array.info.shape[1:] for array in every if array.is_stack}
    # Signals of three axes would differ in length from file to file, where stacks don't.
    cubes = {array.info.shape[1:] for array in every if len(as_matrix(array.info.shape)) > 2}
    if len(cubes) == 1 and 2 * sum(array.info.shape[1:] in cubes for array in every) > len(every):
        stacked |= cubes
    wanted, found = scan.options.column_map.get("path"), []
    for file, group in by_file.items():
        for array in group:
            array.is_stack = array.info.shape[1:] in stacked
        usable = [a for a in group if a.info.kind in "biuf" and len(a.matrix) == 2]
        names = join_names(array.info.name for array in usable)
        if not usable:
            info = group[0].info
            held = f"{'' if info.kind in 'biuf' else 'non-real '}values of shape {[*info.shape]}"
            text = f"It holds {held}. Save [steps, channels] of real numbers."
            scan.problem(file, "not_series", text)
            continue
        if wanted and usable[0].info.name:
            exact = [array for array in usable if array.info.name == wanted]
            usable = exact or [array for array in usable if array.info.name.endswith(wanted)]
        if len(usable) == 1 or (usable and all(array.is_stack for array in usable)):
            found += usable
        else:
            scan.problem(file, "which_array", f"It has the arrays {names}.")
    if stack := next((array for array in found if array.is_stack), None):
        flat = len(stack.info.shape) == 2
        fix = Fix("If each is a step, say so", "series_time_axis", "first") if flat else None
        scan.note(f"Each row of {stack.file} was read as a clip.", "guess" if flat else "note", fix)
    return found


def _without_labels(scan: Scan, group: list[Array], label_lists: list[str]) -> list[Array]:
    """Give each array the labels that are named like it, if there is one for each of its rows."""
    folder = posixpath.dirname(group[0].file)
    lists = [
        file
        for file in label_lists
        if posixpath.dirname(file) == folder and is_label_name(posixpath.basename(file))
    ]
    told = scan.options.column_map.get("label")
    labels = [a for a in group if is_label_name(a.title) or a.info.name == told]
    if not labels and not lists:
        return group
    taken = set(map(id, labels))
    signals = [array for array in group if id(array) not in taken]
    by_key = {pairing_key(array.title): array for array in signals}
    sources: list[tuple[str, str, Array | None]] = [(a.file, a.title, a) for a in labels]
    sources += [(file, posixpath.basename(file).rpartition(".")[0], None) for file in lists]
    for file, title, own in sources:
        partner = by_key.get(pairing_key(title), signals[0] if len(signals) == 1 else None)
        values = None
        if partner and _may_be_stack(scan, partner):
            values = labels_by_row(scan, file, own.info if own else None, partner.info.shape[0])
        if partner and values and partner.labels is None and told != "":
            partner.labels, partner.is_stack = values, True
        elif own and _may_be_signal(own, partner):
            signals.append(own)
        else:
            text = f"{file} has labels that were not used, since they are not one for each clip"
            scan.note(f"{text} of an array beside them.", "unused", topic="labels in arrays")
            scan.skip("tables of labels")
    return signals


def _may_be_stack(scan: Scan, array: Array) -> bool:
    """False for a matrix that is likelier one recording, with a label for each of its steps."""
    if len(shape := array.info.shape) != 2:
        return len(shape) > 2
    numbered = re.search(r"\d", array.title) and shape[1] <= _MOST_LIKELY_CHANNELS
    return shape[1] >= _LEAST_STEPS and not numbered and scan.options.series_time_axis != "first"


def _may_be_signal(array: Array, partner: Array | None) -> bool:
    """`y` may be an axis, or MATLAB's usual name for a sound, and `label_3` a clip of class 3."""
    if re.search("(?i)label|target", array.title):
        return partner is None and bool(re.search(r"\d", array.title))
    return array.info.kind == "f" and (partner is None or partner.info.shape == array.info.shape)


def _is_time_last(scan: Scan, shapes: list[tuple[int, ...]]) -> bool | None:
    """Time is the axis that varies between the clips, or else the longer. None for vectors."""
    options = scan.options
    if options.series_time_axis is not None or not shapes:
        return options.series_time_axis == "last"
    sizes = np.array(shapes)
    if (sizes.min(axis=1) == 1).all():
        return None
    usual, kinds = np.median(sizes, axis=0), [len(set(axis)) for axis in sizes.T.tolist()]
    if (is_width := usual == options.series_columns).sum() == 1:
        return bool(is_width[0])
    short = int(usual.argmin())
    if np.ptp(sizes[:, short]) == 1:  # That is a stray channel.
        kinds[short] = 1
    last = kinds[1] > kinds[0] if kinds[0] != kinds[1] else bool(usual[1] > usual[0])
    unsure = kinds[0] == kinds[1] and (last or usual[short] > _MOST_LIKELY_CHANNELS)
    if last or unsure:
        why = "is the longer" if unsure else "varies between them"
        scan.note(
            f"Time was taken to be the {'last' if last else 'first'} axis of arrays such as "
            f"{list(shapes[0])}, since it {why}.",
            "guess" if unsure else "note",
            Fix("Confirm or change that", "series_time_axis") if unsure else None,
        )
    return last
