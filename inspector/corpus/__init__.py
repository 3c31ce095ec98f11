"""From a folder or a manifest to a table of clips with true lengths."""

from . import loading  # noqa: F401  It makes a corpus a source of `collate.clips`.
from .layouts import LAYOUTS
from .options import ROLES, ScanOptions
from .problems import CorpusError, CorpusWarning
from .reader import ClipInfo, ClipReader
from .resplit import Resplit
from .scan.opening import open_corpus
from .storage.folders import cache_folder
from .table import Corpus

__all__ = [
    "LAYOUTS",
    "ROLES",
    "ClipInfo",
    "ClipReader",
    "Corpus",
    "CorpusError",
    "CorpusWarning",
    "Resplit",
    "ScanOptions",
    "cache_folder",
    "open_corpus",
]
