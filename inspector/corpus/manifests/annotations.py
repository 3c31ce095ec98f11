"""Subtitles, Audacity's labels and Praat's TextGrids, as tiers of timed marks."""

from __future__ import annotations

import html
import re
from collections.abc import Mapping
from itertools import pairwise
from statistics import median
from typing import Any, NamedTuple

from .columns import role_of
from .text import BadManifest

SUFFIXES = (".textgrid", ".srt", ".vtt")
UTTERANCES = re.compile(r"(?i)utt|sentence|text|transcri|phrase|subtitles")
"""The name of a tier that holds what was said."""

_TIME = r"-?\d+(?:[.,]\d+)?(?:[eE][-+]\d+)?"
_AUDACITY = re.compile(rf'"?({_TIME})"?([\t;,]| +)"?({_TIME})"?(?:(?:\2|\s+)(?:"([^"]*)"|(.*)))?')
_STYLE = re.compile(r"</?[A-Za-z][^<>]*>|\{\\[^{}]*\}")
_SILENCE = {"", "sil", "sp", "silent", "silence", "<sil>", "<eps>", "<p:>"}
_WORDS = re.compile(r"(?i)(?:^|[ _-])words?$|^ort(?:-mau)?$")
_PHONES = re.compile(r"(?i)(?:^|[ _-])(?:phones?|phonemes?|syllables?)$|^(?:mau|kan(?:-mau)?)$")
_WORD_SECONDS, _WORD_GAP_SECONDS = 0.6, 0.05
"""The median word is shorter than the first, and follows the last one sooner than the second."""


class Mark(NamedTuple):
    start: float
    end: float
    text: str
    speaker: str | None = None


Tiers = dict[str, list[Mark]]


def parse_tiers(text: str, name: str) -> Tiers | None:
    """A file's marks, or None if it is plain text. Raises `BadManifest`."""
    text, name = re.sub("\r\n?", "\n", text).strip() + "\n", name.lower()
    if name.endswith(".textgrid"):
        return _textgrid(text)
    return {"subtitles": _subtitles(text)} if name.endswith(SUFFIXES) else _audacity(text)


def interpret(tiers: Tiers, by_hand: Mapping[str, str]) -> tuple[str, list[dict[str, Any]]]:
    """The whole recording's transcript, and its segments. An alignment alone gives no segments.

    A segment has the `mark` of its `tier`, and what tiers with the same intervals say of it.
    """
    told = {
        role: name
        for role in ("text", "label", "speaker")
        if (name := by_hand.get(role, "")) in tiers
    }
    aligned = [
        n
        for n, marks in tiers.items()
        if _WORDS.search(n) or _PHONES.search(n) or _is_alignment(marks)
    ]
    spoken = [n for n in aligned if _WORDS.search(n)] or [
        n for n in aligned if not _PHONES.search(n)
    ][:1]
    cutting = [name for name, marks in tiers.items() if marks and name not in aligned]
    cutting = [name for name in cutting if UTTERANCES.search(name)] or cutting
    if chosen := told.get("text") or told.get("label"):
        is_transcript = chosen in aligned and chosen == told.get("text")
        spoken, cutting = ([chosen], []) if is_transcript else (spoken, [chosen])
    words = sorted(mark[:3] for name in spoken or cutting or aligned[:1] for mark in tiers[name])
    layers = {name: {mark[:2]: mark.text for mark in marks} for name, marks in tiers.items()}
    roles = {
        name: role
        for name in tiers
        if (role := (role_of(name) or ("",))[0]) in ("label", "speaker")
    }
    roles |= {name: role for role, name in told.items()}
    segments: list[dict[str, Any]] = []
    owners: dict[tuple[float, float], str] = {}
    for name in cutting:
        for start, end, text, speaker in dict.fromkeys(tiers[name]):
            if owners.setdefault((start, end), name) != name:
                continue
            said = {
                roles.get(n, f"extra:{n}"): layer[start, end]
                for n, layer in layers.items()
                if n != name and n not in aligned and (start, end) in layer
            }
            own = {"offset": start, "duration": end - start, "tier": name, "speaker": speaker}
            segments.append(own | {roles.get(name, "mark"): text or None} | said)
    segments.sort(key=lambda segment: (segment["offset"], segment["duration"]))
    return " ".join(text for *_, text in words), segments


def _is_alignment(marks: list[Mark]) -> bool:
    """Whether marks are single words that follow each other closely."""
    if len(marks) < 2 or 10 * sum(" " in mark.text or not mark.text for mark in marks) > len(marks):
        return False
    gap = median(later.start - earlier.end for earlier, later in pairwise(marks))
    return gap < _WORD_GAP_SECONDS and median(m.end - m.start for m in marks) < _WORD_SECONDS


def _audacity(text: str) -> Tiers | None:
    """A line that starts with a backslash gives frequencies. TIMIT's and HTK's times are whole."""
    lines = [line.strip() for line in text.splitlines() if line.strip() and line[0] not in "\\#"]
    found = [match for line in lines if (match := _AUDACITY.fullmatch(line))]
    if not found or 2 * len(found) < len(lines):
        return None
    marks = [
        Mark(float(m[1].replace(",", ".")), float(m[3].replace(",", ".")), m[4] or m[5] or "")
        for m in found
    ]
    decimal = any(not match[3].isdigit() for match in found)
    # One line of speech may itself start with two numbers.
    if not (decimal and len(found) > 1) and not (
        "\t" in text and (decimal or marks[-1].end < 8000)
    ):
        return None
    if odd := [
        line for line in lines if re.search(r"\d[.,]\d", line) and not _AUDACITY.fullmatch(line)
    ]:
        raise BadManifest(
            f"The line {odd[0][:60]!r} is not a start, an end and a label. Repair it."
        )
    return {"marks": marks}


def _subtitles(text: str) -> list[Mark]:
    import srt
    import webvtt

    cues: list[tuple[float, float, str, str | None]]
    try:
        if text.startswith("WEBVTT"):
            cues = [
                (_seconds(c.start), _seconds(c.end), c.text, _only_voice(c.raw_text))
                for c in webvtt.from_string(text).captions
            ]
        else:
            cues = [
                (c.start.total_seconds(), c.end.total_seconds(), c.content, None)
                for c in srt.parse(text)
            ]
    except srt.SRTParseError as error:
        line = text.count("\n", 0, error.expected_start) + 1
        raise BadManifest(
            f"The subtitle at or after line {line} is malformed. Repair it."
        ) from None
    if lost := len(re.findall(r"\d[ \t]*-->", text)) - len(cues):
        raise BadManifest(
            f"The times of {abs(lost):,} of its subtitles are malformed. Repair them."
        )
    # YouTube's own captions roll: each repeats the line before, which is also shown for 10 ms.
    rolling = 3 * sum(end - start < 0.02 for start, end, *_ in cues) >= len(cues) > 2
    marks, last = [], None
    for start, end, content, speaker in cues:
        lines = [
            " ".join(line.split()) for line in html.unescape(_STYLE.sub("", content)).split("\n")
        ]
        lines = list(filter(None, lines))
        if new := lines[rolling and lines[:1] == [last] :]:
            marks.append(Mark(start, end, " ".join(new), speaker))
            last = new[-1]
    return marks


def _only_voice(cue: str) -> str | None:
    voices = {name.strip() for name in re.findall(r"<v(?:\.[^\s<>]*)?\s([^<>]+)>", cue)}
    return voices.pop() if len(voices) == 1 else None


def _seconds(clock: str) -> float:
    hours, minutes, seconds = map(float, clock.split(":"))
    return round(3600 * hours + 60 * minutes + seconds, 3)


def _textgrid(text: str) -> Tiers:
    """The tiers of intervals, without their silences. Tiers of points have no lengths."""
    from praatio.utilities import errors, textgrid_io

    tiers: Tiers = {}
    try:
        for tier in textgrid_io.parseTextgridStr(text, includeEmptyIntervals=True)["tiers"]:
            if tier["class"] == "IntervalTier":
                marks = (
                    Mark(float(a), float(b), " ".join(said.split()))
                    for a, b, said in tier["entries"]
                )
                tiers.setdefault(tier["name"], []).extend(
                    m for m in marks if m.text.lower() not in _SILENCE
                )
    except (errors.PraatioException, ValueError, LookupError, AttributeError, TypeError):
        raise BadManifest(
            "This is not a whole TextGrid. Save it in Praat as a text file."
        ) from None
    return tiers
