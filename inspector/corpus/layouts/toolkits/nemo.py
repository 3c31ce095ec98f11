"""NeMo manifests: JSON lines with `audio_filepath`, `duration` and perhaps `offset`."""

from __future__ import annotations

from ...context import Scan
from ...manifests.tables import tables
from ..base import Layout
from ..table import read_listed


def find(scan: Scan) -> list[str]:
    return tables(
        scan,
        lambda _, form: (
            form.kind != "delimited" and (form.has("audio_filepath") or form.has("noisy_filepath"))
        ),
    )


LAYOUT = Layout("nemo", "NeMo manifest", find, read_listed)
