"""A corpus as `Example`s, by cut. PyTorch, tf.data, the shard writer and the previews share it."""

import warnings
from functools import partial

from ..collate import CollateConfig, CollateWarning
from ..collate.arrays import Samples
from ..collate.batching.cautions import false_transcripts
from ..collate.batching.schedule import Schedule
from ..collate.batching.selection import Fate
from ..collate.cuts import Cut
from ..collate.items.example import Example, Signal
from ..collate.notices import Fix, as_keyword
from ..corpus import Corpus, CorpusError, CorpusWarning
from .schedule import checked_schedule, loader_notices, offered_fields


class ClipDataset:
    """The clips of a corpus. A `Cut` gives a row, and a plain index the whole clip.

    Samples are read only when a batch is built. With `context`, each example also carries its
    speaker and the manifest's other columns, for a transform.
    """

    def __init__(self, corpus: Corpus, config: CollateConfig, *, context: bool = False) -> None:
        self._reader = corpus.reader()
        self._is_audio = not corpus.is_series
        self._paired = config.items.aligned != ()
        offered = offered_fields(corpus)
        self._passed = tuple(name for name in offered if name in config.items.passthrough)
        self._context = offered if context else ()
        self._has = {name: corpus.has(name) for name in ("label", "text")}

    def __len__(self) -> int:
        return len(self._reader)

    def __getitem__(self, index: int) -> Example:
        row = int(index)
        clip = self._reader.info(row)
        shape, aligned = (clip.frames, clip.sample_rate, self._is_audio), {}
        if clip.has_target and self._paired:
            aligned["target"] = Signal(*shape, partial(self._read, row, True))
        return Example(
            signal=Signal(*shape, partial(self._read, row, False)),
            aligned=aligned,
            label=(clip.label or "") if self._has["label"] else None,
            text=(clip.text or "") if self._has["text"] else None,
            id=clip.id,
            extras=self._reader.fields(row, self._passed) if self._passed else {},
            context=self._reader.fields(row, self._context) if self._context else {},
            cut=index if isinstance(index, Cut) else None,
        )

    def _read(self, index: int, target: bool, start: int, count: int) -> Samples:
        try:
            return self._reader.read(index, start, count, target=target)
        except CorpusError as error:
            # DataLoader rebuilds a worker's error from its message alone; subclasses need more.
            raise CorpusError(str(error)) from None


def loadable_schedule(corpus: Corpus, config: CollateConfig, train: bool) -> Schedule:
    """The schedule that a loader follows. It warns of the scan's guesses and the config's losses.

    Raises:
        CorpusError: The corpus has several splits and none was chosen, or has no audio.
        CollateError: The config doesn't fit the corpus.
    """
    if not isinstance(corpus, Corpus):
        raise CorpusError(
            f"A corpus from open_corpus(path) is needed here, not a {type(corpus).__name__}. "
            "make_dataloader takes a Dataset of your own too."
        )
    unassigned = 0 < corpus.clips["split"].null_count() < len(corpus)
    if len(corpus.splits) + unassigned > 1 and not corpus.split_chosen:
        raise CorpusError(
            f"{corpus.path} has the splits {', '.join(corpus.splits[:12])}"
            f"{', and clips in none' * unassigned}. Choose one, as in "
            f'corpus.select("{corpus.splits[0]}") or open_corpus(path, '
            f'split="{corpus.splits[0]}"), or pass split="all" for every clip.'
        )
    if absent := len(corpus) - int(corpus.clips["has_audio"].sum()):
        raise CorpusError(
            f"{corpus.path} gives the lengths of {absent:,} clips but not their audio, so it can "
            "be planned but not loaded.",
            Fix("Say where the audio is with audio_root= in Python, or", "audio_root"),
        )
    schedule = checked_schedule(corpus, config, train=train)
    if guesses := [each.worded(as_keyword) for each in corpus.notices if each.kind != "note"]:
        listed = "".join(f"\n- {guess}" for guess in guesses)
        warnings.warn(f"Check how {corpus.path} was read:{listed}", CorpusWarning, stacklevel=3)
    for notice in loader_notices(corpus, schedule):
        warnings.warn(notice.text, CollateWarning, stacklevel=3)
    if false := false_transcripts(schedule, Fate.CROPPED):  # The notices cover windows.
        warnings.warn(false, CollateWarning, stacklevel=3)
    return schedule
