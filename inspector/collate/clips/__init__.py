"""One table of clips, from a corpus, a Dataset, a wrapper of either, a stream's pool or lengths."""

from .column import Column
from .lengths import measure_lengths
from .mixing import mix
from .sources import Source, clips_of
from .table import Clips, Origin, Progress

__all__ = ["Clips", "Column", "Origin", "Progress", "Source", "clips_of", "measure_lengths", "mix"]
