"""The PyTorch bundle: the config and the collate package itself, to run without padwise."""

from pathlib import Path

from ... import collate
from ...collate import CollateConfig
from ...corpus import Corpus
from ...plan import plan_epoch
from ..result import Export
from ..snippets import MAIN, loop_source
from ..stand_in import stand_in

PACKAGE = "padwise_collate"
REQUIREMENTS = ("numpy>=2.0.2", "pydantic>=2.10", "soxr>=0.5", "threadpoolctl>=3.5", "torch>=2.6")


def build(corpus: Corpus, config: CollateConfig) -> Export:
    plan = plan_epoch(corpus, config)
    ruler = plan.schedule.ruler
    channels = int(corpus.clips["channels"][0] or 1) if corpus.is_series else None
    dataset = stand_in(config, ruler.rate if ruler.rate_known else None, channels)
    home = Path(collate.__file__).parent
    sources = {path.relative_to(home).as_posix(): path for path in sorted(home.rglob("*.py"))}
    contents = {
        "example.py": _example(dataset, config).encode(),
        "collate.json": config.to_json().encode(),
        "requirements.txt": "".join(f"{line}\n" for line in REQUIREMENTS).encode(),
        **{f"{PACKAGE}/{name}": path.read_bytes() for name, path in sources.items()},
    }
    return Export(contents, "example.py", (), plan.padding, corpus)


def _example(dataset: str, config: CollateConfig) -> str:
    return f'''\
"""Batch your own Dataset as collate.json says: pip install -r requirements.txt, then run this.

The Dataset may be map-style or iterable.
An item may be an array or tensor, a (signal, label) pair, a torchaudio tuple or a dict.
"""

from pathlib import Path

import torch

from {PACKAGE} import CollateConfig, make_dataloader

{dataset}
{MAIN}\
    config = CollateConfig.load(Path(__file__).with_name("collate.json"))
    loader = make_dataloader(dataset, config)
{loop_source(config, "    ")}'''
