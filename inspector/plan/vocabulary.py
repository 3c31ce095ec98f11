"""Build a config's label map from a corpus."""

import re
from collections import Counter
from typing import Any

import polars as pl

from ..collate import CollateConfig, CollateError
from ..collate.clips import Clips, Source, clips_of
from ..collate.labels import label_kind
from ..collate.labels.kinds import PLACEHOLDER, SEPARATORS, composed, listed_names
from ..corpus.health.groups.characters import character_counts

BLANK, UNKNOWN = "<blank>", "<unk>"
MAX_WORDS = 50_000  # it keeps a config under a megabyte
_TELLING_CELLS = 20_000  # distinct cells enough to show how they are written
_STOCK_SENTENCES = 50  # RAVDESS has 2, EmoDB 10 and CREMA-D 12
_FEW_NUMBERS = 10  # as digits or ratings are
_WORDS_THAT_ARE_LABELS = 0.75  # above this share, a space or a comma parts two labels
_RECURRING_NAMES = 0.5  # above this share, cells list classes; above half of it, they may


def text_column(clips: Clips, name: str) -> pl.Series:
    """The cells of a column that have text. There are none if it holds numbers or lists."""
    values = clips.columns[name].values if clips.has(name) else []
    if not isinstance(values, pl.Series):
        is_text = all(isinstance(value, str | None) for value in values)
        values = pl.Series(list(values) if is_text else [], dtype=pl.String)
    return values.drop_nulls()


def usual_kind(source: Source) -> str:
    """The `labels.kind` that suits some clips.

    That is `characters` where there are transcripts, else the kind of their labels, else `auto`.
    """
    clips = clips_of(source).whole()
    if clips.has("label") and text_column(clips, "label").is_empty():
        return "auto"  # they are numbers already
    kind = _kind_of_labels(clips)
    is_transcribed = _has_words(clips) and not (kind and _text_serves_labels(clips))
    return "characters" if is_transcribed else kind or "auto"


def other_target(source: Source, config: CollateConfig) -> str | None:
    """A kind of label that the clips could well be trained on in place of the config's."""
    clips, kind = clips_of(source).whole(), config.labels.kind
    cells = _cells(clips, "label")
    if kind == "characters":
        return _kind_of_labels(clips) if len(cells) > 1 else None
    may_be_scores = kind == "multi_hot" or (kind == "class" and len(cells) > _FEW_NUMBERS)
    if may_be_scores and _numbers(cells) is not None:
        return "score"
    if kind != "auto" and _has_words(clips):
        return "characters"
    return "class" if kind == "score" and len(cells) <= _FEW_NUMBERS else None


def _cells(clips: Clips, name: str) -> pl.Series:
    """The first distinct cells of a column."""

    def find() -> pl.Series:
        return text_column(clips, name).unique(maintain_order=True).head(_TELLING_CELLS)

    return clips.memory.recall(f"cells of {name}", find)


def _numbers(cells: pl.Series) -> pl.Series | None:
    """The cells as numbers, if all are that but for placeholders."""
    cells = cells.filter(~cells.str.contains(PLACEHOLDER)).str.strip_chars()
    if cells.str.contains(r"^-?\d+(?:,\d+)?$").all():
        cells = cells.str.replace(",", ".")
    numbers = cells.cast(pl.Float64, strict=False)
    return (
        numbers if len(numbers) and not numbers.has_nulls() and numbers.is_finite().all() else None
    )


def _list_ids(cells: pl.Series) -> bool:
    """Whether numbers such as "3,5" are likelier two classes each than decimals.

    They are if some have no comma, none names a class twice, and what follows a comma varies and
    comes first in other cells.
    """
    split = [cell.strip().split(",") for cell in cells]
    pairs = [names for names in split if len(names) == 2]
    if len(pairs) == len(split) or any(first == second for first, second in pairs):
        return False
    firsts, seconds = {names[0] for names in split}, {names[1] for names in pairs}
    return len(seconds) > 1 and len(seconds & firsts) > len(seconds) * _WORDS_THAT_ARE_LABELS


def _kind_of_labels(clips: Clips) -> str | None:
    """Fractions are scores, and so are whole numbers of which too few recur to be classes."""
    if (cells := _cells(clips, "label")).is_empty():
        return None
    if set(map(composed, cells)) <= set(_numbered_classes(clips)):
        return "class"
    if (numbers := _numbers(cells)) is not None and not _list_ids(cells):
        is_sparse = len(cells) > max(_FEW_NUMBERS, clips.column("label").present.sum() / 2)
        return "score" if is_sparse or (numbers % 1 != 0).any() else "class"
    return "multi_hot" if _hold_several(cells.to_list()) else "class"


def _numbered_classes(clips: Clips) -> list[str]:
    """Those of a ClassLabel, whose numbers a model's `label2id` relies on."""
    names = (composed(name) for origin in clips.origins for name in origin.class_names)
    return list(dict.fromkeys(names))


def _has_words(clips: Clips) -> bool:
    """Whether any text is more than a placeholder, such as "_", "<unk>" or "N/A"."""
    texts = text_column(clips, "text")
    samples = (texts.head(_TELLING_CELLS), texts)
    return any(not each.str.contains(PLACEHOLDER).all() for each in samples)


def _text_serves_labels(clips: Clips) -> bool:
    """Whether the texts are just the labels, or a few sentences said under most of them."""
    texts = text_column(clips, "text")
    if any(each.n_unique() > _STOCK_SENTENCES for each in (texts.head(_TELLING_CELLS), texts)):
        return False
    if set(texts.unique().str.to_lowercase()) == set(_cells(clips, "label").str.to_lowercase()):
        return True
    pairs = pl.DataFrame({name: clips.column(name).distinct[1] for name in ("text", "label")})
    pairs = pairs.filter(pl.col("text") >= 0, pl.col("label") >= 0)
    saying = pl.col("label").n_unique()
    enough = pl.min_horizontal(saying / 2, _FEW_NUMBERS).clip(lower_bound=1)
    share = pairs.select((saying.over("text") > enough).mean()).item()
    return bool(share and share > 0.5)


def label_changes(source: Source, kind: str) -> dict[str, Any]:
    """Changes for `config.updated` that set a kind of label, with its vocabulary.

    The vocabulary covers every split, so ids don't depend on which is loaded. Tokens get the CTC
    blank as id 0, then the unknown token. Of words, the `MAX_WORDS` commonest are kept.
    """
    changes: dict[str, Any] = {"kind": kind, "vocabulary": [], "unknown": None, "blank": None}
    labels = label_kind(kind)
    if not labels.column or labels.is_multi_hot or labels.is_score:
        changes["one_hot"] = False
    if labels.is_tokens or labels.is_multi_hot or labels.is_score or not labels.enabled:
        changes |= {"per_frame": None, "frame_rate": None}
    if column := labels.column:
        clips = clips_of(source)
        values = text_column(clips.whole(), column)
        if values.is_empty():
            raise CollateError(
                f'labels.kind "{kind}" needs a {column} for the clips, and '
                f"{clips.origins[0].name} has none. Choose another kind, or map a column to "
                f"{column}."
            )
        names = set() if labels.is_score else _tokens(values, kind)
        tokens = sorted(names, key=_natural if labels.is_class else None)
        numbered = _numbered_classes(clips) if labels.is_class else []
        if names <= set(numbered) or len(clips.origins) > 1:  # or else they were relabelled
            tokens = list(dict.fromkeys(numbered + tokens))
        if labels.is_tokens:
            special = [BLANK, UNKNOWN]
            tokens = special + [token for token in tokens if token not in special]
            changes |= {"unknown": UNKNOWN, "blank": BLANK}
        changes["vocabulary"] = tokens
    return {f"labels.{key}": value for key, value in changes.items()}


def _tokens(values: pl.Series, kind: str) -> set[str]:
    labels = label_kind(kind)
    if labels.is_multi_hot:
        return {name for names in _split_cells(values.unique().to_list()) for name in names}
    if labels.is_tokens and not labels.is_words:
        return set(character_counts(values))
    if labels.is_words:
        words = values.str.extract_all(r"\S+").list.explode().drop_nulls().rename("word")
        counts = words.value_counts().sort("count", "word", descending=[True, False])
        values = counts["word"].head(MAX_WORDS)
    return {token for text in values.unique() for token in labels.split(text)}


def _split_cells(cells: list[str]) -> list[list[str]]:
    """The names in each distinct cell, by the one separator that the column uses."""
    cells = [composed(cell).strip() for cell in cells]
    lists = [listed_names(cell) for cell in cells]
    plain = {cell for cell, names in zip(cells, lists, strict=True) if names is None}
    separator = next((mark for mark in SEPARATORS if any(mark in cell for cell in plain)), None)
    if separator is None:
        # A space parts names only if most words are also labels alone, unlike those of "dog bark".
        words = {word for cell in plain if " " in cell for word in cell.split()}
        separator = " " if len(words & plain) > len(words) * _WORDS_THAT_ARE_LABELS else ","
    return [
        [name for part in cell.split(separator) if (name := part.strip())]
        if names is None
        else names
        for cell, names in zip(cells, lists, strict=True)
    ]


def _hold_several(cells: list[str]) -> bool:
    """Whether distinct cells list classes, rather than name one each, as "Chicken, rooster" does.

    They do if they are written as lists, or if the same names come back in other company.
    """
    split = _split_cells(cells)
    several = [names for names in split if len(names) > 1]
    if not several or any(listed_names(cell) for cell in cells):
        return bool(several)
    cells_with = Counter(name for names in split for name in set(names))
    mentions = [cells_with[name] > 1 for names in several for name in names]
    alone = {names[0] for names in split if len(names) == 1}
    # "Smith, Ann" and "Smith, Bob" share half of their names too, but no name stands alone.
    share = sum(mentions) / len(mentions)
    stand_alone = any(alone.intersection(names) for names in several)
    return share > _RECURRING_NAMES or (share >= _RECURRING_NAMES / 2 and stand_alone)


def _natural(name: str) -> tuple[list[str], str]:
    """A sort key that puts class 2 before class 10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)], name
