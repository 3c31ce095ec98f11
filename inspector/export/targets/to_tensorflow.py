"""The tf.data target: the config, and a program that opens the corpus with it."""

from ...collate import CollateConfig
from ...corpus import Corpus
from ...plan import plan_epoch
from ..result import Export
from ..snippets import corpus_source, loop_source

_EXAMPLE = '''\
"""The corpus as a tf.data.Dataset: pip install -r requirements.txt, then run this.

For Keras, add y="labels" (or "inputs", or "target"), which gives (x, y, sample_weight).
"""

from pathlib import Path

from inspector import CollateConfig, make_tf_dataset, open_corpus

config = CollateConfig.load(Path(__file__).with_name("collate.json"))
{opening}
{body}'''

_WITH_AUDIO = """\
dataset = make_tf_dataset(corpus, config)
for name, spec in dataset.element_spec.items():
    print(f"{name}: {spec.dtype.name} {spec.shape}")
"""


def build(corpus: Corpus, config: CollateConfig) -> Export:
    padding = plan_epoch(corpus, config).padding
    body, warnings = _WITH_AUDIO + loop_source(config, tensorflow=True), []
    if not corpus.clips["has_audio"].all():
        warnings.append(
            "audio_root: this corpus gives lengths but no audio. The example loads batches once "
            "its open_corpus call says where the audio is."
        )
        body = (
            'if not corpus.clips["has_audio"].all():\n'
            '    print("This corpus has no audio here. Give open_corpus an audio_root.")\n'
            "    raise SystemExit\n"
        ) + body
    contents = {
        "example.py": _EXAMPLE.format(opening=corpus_source(corpus), body=body).encode(),
        "collate.json": config.to_json().encode(),
        "requirements.txt": b"# Install this where padwise is installed.\ntensorflow>=2.20\n",
    }
    return Export(contents, "example.py", tuple(warnings), padding, corpus)
