"""The layouts that padwise can open. To add one, write its module and list it here."""

from collections.abc import Mapping
from types import MappingProxyType

from . import folder, paired, table, transcripts
from .base import Layout
from .corpora import common_voice, librispeech, ljspeech, speech_commands, stm
from .series import archives
from .series import files as series
from .shards import arrow, parquet, shar, tfrecord, webdataset
from .shards import nemo as nemo_tarred
from .toolkits import audiofolder, fairseq, kaldi, lhotse, nemo

# Of two layouts whose files lie equally high in the tree, the earlier wins.
_ORDER = (
    tfrecord.SERIES_LAYOUT,
    tfrecord.LAYOUT,
    parquet.LAYOUT,
    arrow.LAYOUT,
    nemo_tarred.LAYOUT,
    shar.LAYOUT,
    webdataset.LAYOUT,
    archives.UEA,
    archives.UCR,
    common_voice.LAYOUT,
    kaldi.LAYOUT,
    lhotse.LAYOUT,
    nemo.LAYOUT,
    audiofolder.LAYOUT,
    speech_commands.LAYOUT,
    fairseq.LAYOUT,
    librispeech.LAYOUT,
    ljspeech.LAYOUT,
    table.LAYOUT,
    stm.LAYOUT,
    paired.LAYOUT,
    transcripts.LAYOUT,
    series.LAYOUT,
    folder.LAYOUT,
)

LAYOUTS: Mapping[str, Layout] = MappingProxyType({layout.name: layout for layout in _ORDER})
