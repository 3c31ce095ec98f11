"""The clips that every page means: a corpus under its splits, less what the config excludes."""

from dataclasses import replace

from ..collate import CollateConfig
from ..collate.clips import clips_of
from ..corpus import Corpus
from ..corpus.health.verify import with_twins_rechecked
from ..corpus.memory import recall


def kept_clips(corpus: Corpus, config: CollateConfig) -> Corpus:
    """The clips that the config doesn't exclude, of which there may be none.

    Their `whole()` lacks the excluded clips too, and their problems are those that remain.
    """
    whole = corpus.whole()
    if not (config.exclude or (whole.resplitting and whole.options.verify)):
        return corpus

    def remaining() -> Corpus:
        kept = corpus.filter(~clips_of(corpus).exclusions(config)[0])
        if corpus is whole:
            return with_twins_rechecked(kept)
        rest = kept_clips(whole, config)
        own = rest.filter(rest.clips["id"].is_in(kept.clips["id"].implode()))
        return replace(kept, causes=own.causes, parent=rest)

    return recall(corpus, "kept", remaining, config.exclude)
