"""Which readers suit a file, going by its bytes, and what to say when none does."""

from typing import Protocol

from ...problems import Unreadable
from . import ffmpeg, flac, mp3, sndfile, wav
from .base import Blocks, Data, Probe, id3_size


class Format(Protocol):
    """A module that reads a format. Either function may raise Unsupported to pass the file on."""

    def probe(self, data: Data) -> Probe: ...

    def read(self, data: Data, start: int, stop: int) -> Blocks: ...


_WAV: tuple[Format, ...] = (wav, sndfile, ffmpeg)
_SNDFILE: tuple[Format, ...] = (sndfile, ffmpeg)
_MP3: tuple[Format, ...] = (mp3, ffmpeg)
BY_MAGIC: dict[bytes, tuple[Format, ...]] = {
    b"RIFF": _WAV,
    b"RF64": _WAV,
    b"BW64": _WAV,
    b"fLaC": (flac, ffmpeg),
    b"OggS": _SNDFILE,
    b"FORM": _SNDFILE,
    b"NIST": _SNDFILE,
    b"RIFX": _SNDFILE,
    b"riff": _SNDFILE,
    b".snd": _SNDFILE,
}
_MAX_TAGS = 16  # retagging can stack two or three
_OTHER_THINGS = {
    b"\x00\x05\x16\x07": "metadata that macOS left (AppleDouble)",
    b"PK\x03\x04": "a ZIP archive",
    b"\x1f\x8b": "compressed with gzip",
    b"#EXTM3U": "a playlist, and playlists are not followed",
    b"ffconcat": "a playlist, and playlists are not followed",
    b"[playlist]": "a playlist, and playlists are not followed",
    b"<!doctype html": "a web page, probably from a failed download",
    b"<html": "a web page, probably from a failed download",
    b"<?xml": "XML, probably from a failed download",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
}


def readers(data: Data) -> tuple[Format, ...]:
    """The readers to try in turn. Moves `data` past any ID3 tags."""
    found = BY_MAGIC.get(data.head[:4])
    if found:
        return found
    if not data.size:
        raise Unreadable("empty", "The file is empty (0 bytes). Copy it again, or remove it.")
    for _ in range(_MAX_TAGS):
        if mp3.starts_here(data.head):
            return _MP3
        tag = id3_size(data.head)
        if not tag:
            break
        data.skip(tag)
        if not data.size:
            raise Unreadable("no_audio", "The file has tags but no audio. Copy it again.")
    head = data.head
    if mp3.starts_here(head.lstrip(b"\0")):
        return _MP3
    if head.startswith(b"version https://git-lfs"):
        reason = "This is a Git LFS pointer, not the audio. Run `git lfs pull` in its repository."
        raise Unreadable("lfs_pointer", reason)
    if head.startswith(b"/annex/objects/") or b".git/annex/objects/" in head[:200]:
        reason = "This is a git-annex pointer, not the audio. Run `git annex get` to fetch it."
        raise Unreadable("lfs_pointer", reason)
    return BY_MAGIC.get(head[:4], (ffmpeg,))


def starts_as_audio(head: bytes) -> bool:
    """Whether a file's first 12 bytes are surely audio's, as "FORMAT" and a UTF-16 mark are not."""
    if head[:4] in (b"FORM", b"riff"):
        return head[8:11] == b"AIF" or head[4:6] == b".\x91"
    is_mp3 = mp3.starts_here(head) and head[1] & 6 == 2  # layer III
    return head[:4] in BY_MAGIC or id3_size(head) > 0 or is_mp3 or head[4:11] == b"ftypM4A"


def refusal(data: Data) -> Unreadable:
    """Why no reader could use `data`."""
    head = data.head
    if head[4:8] == b"ftyp":
        reason = "This MP4 file has no readable index, as when it is cut short. Copy it again."
        return Unreadable("corrupt", reason)
    if head[:4] in BY_MAGIC or mp3.starts_here(head):
        return Unreadable("corrupt", "The header is damaged or cut short. Copy the file again.")
    for magic, thing in _OTHER_THINGS.items():
        if head.lstrip().lower().startswith(magic.lower()):
            return Unreadable("not_audio", f"This is not audio: it is {thing}.")
    if not head.strip(b"\0"):
        reason = "The file starts with zeros where its header should be. Copy it again."
        return Unreadable("not_audio", reason)
    reason = "This is not audio in any known format. If it is raw PCM, give it a WAV header."
    return Unreadable("not_audio", reason)
