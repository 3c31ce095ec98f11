"""The export targets. A new one is a module with `build(corpus, config)`, and a line below."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...collate import CollateConfig
    from ...corpus import Corpus
    from ..result import Export


@dataclass(frozen=True)
class Target:
    title: str
    about: str


TARGETS: Mapping[str, Target] = {
    "torch": Target("PyTorch", "The config and the collate code, to run without padwise."),
    "tensorflow": Target("tf.data", "A tf.data.Dataset with the same batches as PyTorch."),
    "lhotse": Target("Lhotse", "Cuts for each split, and a sampler with these buckets and limits."),
    "nemo": Target("NeMo", "Manifests for each split, and a train_ds block for Lhotse loading."),
    "speechbrain": Target("SpeechBrain", "A DynamicBatchSampler with these buckets and limits."),
    "transformers": Target("transformers", "A padding collator and the Trainer's arguments."),
}


def export(corpus: "Corpus", config: "CollateConfig", target: str) -> "Export":
    """The files that take `config` to one of `TARGETS`. Only trimming reads any audio.

    >>> from inspector import CollateConfig, open_corpus
    >>> list(export(open_corpus("sample_data/speech"), CollateConfig(), "lhotse").files)[:2]
    ['padwise_lhotse.py', 'manifests/cuts_train.jsonl.gz']

    Raises:
        ExportError: There is no such target, or it can't take this corpus.
        CollateError: The config doesn't fit the corpus.
    """
    from ..errors import ExportError

    if target not in TARGETS:
        raise ExportError(f"There is no target {target!r}. Choose one of {', '.join(TARGETS)}.")
    return import_module(f".to_{target}", __name__).build(corpus, config)
