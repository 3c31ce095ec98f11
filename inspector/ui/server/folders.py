"""What a folder holds, for choosing a corpus."""

import os
from dataclasses import dataclass
from itertools import islice

from ...corpus import CorpusError
from ...corpus.decode.audio import AUDIO_EXTENSIONS
from ...corpus.storage.confine import Fence

MOST_ENTRIES = 20_000  # so that browsing into a folder of clips stays quick
_MANIFESTS = (".csv", ".tsv", ".json", ".jsonl", ".gz", ".txt", ".scp", ".parquet", ".tar")


@dataclass(frozen=True)
class Listing:
    folders: list[str]
    manifests: list[str]
    audio: int
    cut: bool
    """Whether there are more than `MOST_ENTRIES`."""


def list_folder(folder: str, root: str | None) -> Listing:
    """Leaves out hidden entries, and links that leave `root`. Raises `CorpusError`."""
    fence = Fence(root)
    fence.require(folder)
    try:
        with os.scandir(folder) as found:
            entries = list(islice(found, MOST_ENTRIES))
    except OSError as error:
        raise CorpusError(f"{folder} can't be listed: {error.strerror}.") from None
    folders, manifests, audio = [], [], 0
    for entry in entries:
        name = entry.name
        is_text = name == name.encode(errors="replace").decode()
        if name.startswith(".") or not is_text:
            continue
        if entry.is_symlink() and not fence.allows(entry.path):
            continue
        if os.path.splitext(name)[1].lower() in AUDIO_EXTENSIONS:
            audio += 1
        elif os.path.isdir(entry.path):
            folders.append(name)
        elif name.lower().endswith(_MANIFESTS):
            manifests.append(name)
    folders.sort(key=str.casefold)
    manifests.sort(key=str.casefold)
    return Listing(folders, manifests, audio, len(entries) == MOST_ENTRIES)
