"""Recognising a table's columns: by name, or failing that by what they hold."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache

from ..decode.audio import AUDIO_EXTENSIONS
from ..splits import SPLIT

NAMES: Mapping[str, str] = {
    "path": "audio_filepath audio_path audio_file audio_filename wav_path wav_file wav_filename "
    "path file_path file_name fname file wav audio slice_file_name clip clip_path clip_name "
    "relative_path rel_path noisy noisy_path noisy_file noisy_wav noisy_filepath noisy_file_name "
    "mixture_path mix_wav input_filepath input_path input_file_name audio_url",
    "duration": "duration dur audio_duration clip_duration seconds secs audio_length length",
    "offset": "offset start start_time begin begin_time onset",
    "end": "end end_time stop stop_time",
    "frames": "num_samples n_samples samples frames num_frames",
    "sample_rate": "sample_rate sampling_rate sr fs",
    "text": "text sentence transcript transcription normalized_text raw_text txt wrd words "
    "caption caption_1 src_text tgt_text",
    "label": "label class_name class category keyword emotion intent genre labels primary_label "
    "scene_label event_label class_id target",
    "speaker": "speaker speaker_id speaker_name spk spk_id client_id",
    "split": "split subset set partition",
    "target": "target_filepath target_path target_file target_file_name target_audio target_wav "
    "clean clean_path clean_file clean_wav clean_filepath clean_file_name",
}
"""Each role's names, best first. Case, spaces, punctuation and a unit don't count."""

ID_NAMES = "utt_id utterance_id audio_id clip_id file_id id key name"
"""Columns that may hold a file's name without its extension, where no column holds a path."""

USUAL_PREDICTIONS = ("pred_text", "prediction")
"""The names under which a model's predictions are detected, best first."""

CHANNEL_COLUMN = "channel_selector"
"""A column of the channels that each clip takes from its file, from 0, as in `1` or `0,2`."""

EXTRA = "extra:"
"""In a table of rows, this leads the name of a column that has no role."""

UNITS: Mapping[str, float] = {
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 0.001),
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0),
    **dict.fromkeys(("min", "mins", "minutes"), 60.0),
    **dict.fromkeys(("h", "hours"), 3600.0),
    "hz": 1.0,
    "khz": 1000.0,
}

TIMED = ("duration", "offset", "end", "sample_rate")
_RANKS = {
    name.replace("_", ""): (role, rank)
    for role, names in {**NAMES, "id": ID_NAMES}.items()
    for rank, name in enumerate(names.split())
}
_UNSPACED = re.compile("[\u0e00-\u0eff\u3000-\u9fff]")  # Thai, Lao, Japanese and Chinese
_NUMBER = re.compile(r"[+-]?\d+([.,]\d*([eE][+-]\d+)?)?")
_AS_LONG = 0.7  # two spellings of one transcript differ less in length than this


def plain(name: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return "".join(words_of(name))


def unit_of(name: str) -> float:
    """The seconds (or hertz) in one unit of a column such as `duration[ms]`."""
    words = words_of(name)
    return UNITS.get(words[-1], 1.0) if words else 1.0


def counts_samples(name: str) -> bool:
    return words_of(name)[-1:] in (["sample"], ["samples"])


@lru_cache(maxsize=4096)
def role_of(name: str) -> tuple[str, int] | None:
    """The role that a name suggests, and its rank among that role's names."""
    words = words_of(name)
    if (known := _RANKS.get("".join(words))) is not None:
        return known
    if len(words) > 1 and words[-1] in UNITS:
        known = _RANKS.get("".join(words[:-1]).removesuffix("in")) or _RANKS.get(words[0])
        if known is not None and known[0] in TIMED:
            return known
    if (
        len(words) == 2
        and counts_samples(name)
        and words[0] in ("start", "begin", "offset", "end", "stop")
    ):
        return _RANKS[words[0]]
    if len(words) > 1 and words[-1] == "samples" and words[0] in ("duration", "length"):
        return "frames", 0
    return None


def holds_predictions(name: str, by_hand: Mapping[str, str]) -> bool:
    """Whether a table's column is one in which an empty cell can be a value."""
    told = by_hand.get("prediction")
    return find_column(name, USUAL_PREDICTIONS if told is None else [told]) is not None


def is_audio_name(value: str) -> bool:
    return value[value.rfind(".") :].lower() in AUDIO_EXTENSIONS


def is_number(value: str) -> bool:
    return _NUMBER.fullmatch(value) is not None


def find_column(name: str, columns: Sequence[str]) -> str | None:
    """The column that a user means by `name`."""
    if name in columns:
        return name
    return next((column for column in columns if plain(column) == plain(name) != ""), None)


def recognise(
    columns: Sequence[str], sample: Sequence[Sequence[str]], by_hand: Mapping[str, str]
) -> dict[str, str]:
    """Role -> column. `sample` holds a few rows; `by_hand` wins where its columns exist.

    The role `id` is given only where no column holds a path.
    """
    values = _by_column(columns, sample)
    audible = [name for name in columns if _mostly_audio(values[name])]
    ranked = sorted(
        (found[1], place, found[0], name)
        for place, name in enumerate(columns)
        if (found := role_of(name)) is not None
    )
    roles: dict[str, str] = {}
    for _, _, role, name in ranked:
        if name in audible and role == "label":
            role = "target" if plain(name) == "target" else ""
        elif audible and name not in audible and role in ("path", "target"):
            role = ""
        elif role == "target" and name not in audible:
            role = ""  # Such as a `clean` column of yes and no.
        if role:
            roles.setdefault(role, name)
    if "path" not in roles and audible:
        roles["path"] = next((n for n in audible if n != roles.get("target")), audible[0])
        if roles["path"] == roles.get("target"):
            del roles["target"]
    if "split" not in roles:  # Such as `usage`, which holds only train and test.
        for name in (name for name in columns if name not in roles.values() and values[name]):
            if all(re.fullmatch(SPLIT, value.lower()) for value in values[name]):
                roles.setdefault("split", name)
    named = {plain(name): name for name in columns}
    if "onset" in named and "offset" in named:  # Sound events: here an offset is an end.
        roles |= {"offset": named["onset"], "end": named["offset"]}
    if plain(roles.get("path", "")) == "source" and plain(roles.get("label", "")) == "target":
        roles.setdefault("text", roles.pop("label"))  # As in FunASR.
    if "sample_rate" not in roles and "sample" not in plain(roles.get("frames", "")):
        roles.pop("frames", None)  # Without a rate, these may be frames of features.
    return _overridden(roles, columns, by_hand)


def guess_roles(
    columns: Sequence[str],
    sample: Sequence[Sequence[str]],
    by_hand: Mapping[str, str],
    separator: str,
    key: int = 0,
) -> dict[str, str]:
    """Role -> column for a table with no header. Failing file names, column `key` holds ids."""
    values = _by_column(columns, sample)
    audible = [name for name in columns if _mostly_audio(values[name])]
    roles = dict(zip(("path", "target"), audible or [columns[key]], strict=False))
    rest = [name for name in columns[key:] if name not in roles.values() and values[name]]
    numeric = [name for name in rest if all(map(is_number, values[name]))]
    decimal = [name for name in numeric if re.search("[.,]", "".join(values[name]))]
    # Beside ids that are mere numbers, as in LibriSpeech's list of chapters, it could be anything.
    if len(decimal) == 1 and not all(map(is_number, values[roles["path"]])):
        roles["duration"] = decimal[0]
    rest = [name for name in rest if name not in decimal]
    piped = separator == "|"
    words = {n: values[n] for n in rest if n not in numeric or (piped and len(rest) == 1)}
    if piped:  # A speaker or a language repeats, where transcripts differ.
        kinds = {name: len(set(cells)) for name, cells in words.items()}
        most = max(kinds.values(), default=0)
        words = {
            n: cells for n, cells in words.items() if 2 * kinds[n] > most and not _are_names(cells)
        }
    if (text := _text_column(words, separator)) is not None:
        roles["text"] = text
    short = [
        n
        for n in rest
        if (" " not in "".join(values[n]) or (piped and n not in words))
        and values[n] != words.get(text or "")
    ]
    short = [n for n in short if separator != " " or n != columns[0]]  # That is an id.
    short = [n for n in short if "".join(values[n]).isascii() or _repeats(values[n])]
    if short and (piped or short[0] not in numeric or len(rest) == 1):
        roles["speaker" if piped else "label"] = short[0]
    return _overridden(roles, columns, by_hand)


def _text_column(values: Mapping[str, Sequence[str]], separator: str) -> str | None:
    """Of the columns that aren't numbers, the one with the transcripts."""
    size = {name: len("".join(cells).encode()) for name, cells in values.items()}
    wordy = [name for name, cells in values.items() if " " in "".join(cells)]
    if separator == "|":
        wordy += [n for n in values if n not in wordy and _UNSPACED.search("".join(values[n]))]
    # FLEURS also spells each text out, with a bar after every word.
    wordy = [name for name in wordy if not values[name][0].endswith(" |")] or wordy
    if len(wordy) == 2 == len(values) and separator == "|":
        first, spoken = wordy  # LJSpeech: the text, then the text as it was spoken.
        return spoken if size[spoken] > _AS_LONG * size[first] else first
    if not wordy:  # Chinese, say; or single words, if they don't repeat as classes do.
        wordy = [
            name
            for name, cells in values.items()
            if separator in "|:"
            or (separator == " " and 2 * len(set(cells)) > len(cells))
            or 2 * len(_UNSPACED.findall("".join(cells)))
            > max(sum(map(len, cells)), 10 * len(cells))
        ]
    return next((n for n in wordy if size[n] >= _AS_LONG * max(size[m] for m in wordy)), None)


def _overridden(
    roles: Mapping[str, str], columns: Sequence[str], by_hand: Mapping[str, str]
) -> dict[str, str]:
    chosen = {role: name for role, n in by_hand.items() if (name := find_column(n, columns))}
    chosen.pop("prediction", None)  # Its column stays an extra one.
    kept = {r: n for r, n in roles.items() if by_hand.get(r) != "" and n not in chosen.values()}
    if "path" in kept or "path" in chosen or by_hand.get("path") == "":
        kept.pop("id", None)
    if "path" in chosen:
        chosen.pop("id", None)
    elif "id" in chosen:
        kept.pop("path", None)
    return kept | chosen


def words_of(name: str) -> list[str]:
    """The words of a name, in lower case."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", unicodedata.normalize("NFKC", name[:200]))
    return re.findall(r"[^\W_]+", spaced.lower())


def _by_column(columns: Sequence[str], sample: Sequence[Sequence[str]]) -> dict[str, list[str]]:
    return {
        name: [row[place] for row in sample if place < len(row) and row[place]]
        for place, name in enumerate(columns)
    }


def _are_names(cells: Sequence[str]) -> bool:
    """Whether the cells are single words of which most come again."""
    return 2 * len(set(cells)) <= len(cells) and all(
        re.fullmatch(r"[\w-]+", c, re.ASCII) for c in cells
    )


def _repeats(values: Sequence[str]) -> bool:
    """Whether the values repeat as classes and speakers do, or are too few to tell."""
    return len(set(values)) < max(len(values), 20)


def _mostly_audio(values: Sequence[str]) -> bool:
    return 2 * sum(map(is_audio_name, values)) > len(values)
