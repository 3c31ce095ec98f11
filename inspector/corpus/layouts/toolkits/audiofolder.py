"""Hugging Face audio folders: `metadata.csv` or `metadata.jsonl`, with a `file_name` column."""

from __future__ import annotations

import re

from ...context import Scan
from ...manifests.tables import tables
from ..base import Layout
from ..table import names_audio, read_listed


def find(scan: Scan) -> list[str]:
    return tables(
        scan,
        lambda file, form: (
            re.search(r"(?i)(?:^|/)metadata\.(?:csv|jsonl)$", file) is not None
            and form.roles.get("path", "").lower().endswith("file_name")
            and names_audio(form)
        ),
    )


LAYOUT = Layout("audiofolder", "Hugging Face audio folder", find, read_listed)
