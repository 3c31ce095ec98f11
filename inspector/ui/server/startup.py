"""What the server was started with, and the samples that it offers."""

import json
import os
import secrets
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from ...corpus import ScanOptions
from ...corpus.storage.confine import Fence

VARIABLE = "PADWISE_APP"
_SAMPLES = {
    "speech": "Sample: synthetic speech",
    "series": "Sample: sensor series",
    "lengths": "Sample: 20,000 lengths",
    "messy": "Sample: a messy folder",
}


@dataclass(frozen=True)
class Startup:
    """What a new tab opens. `options.confine` is the root, which holds for every tab."""

    path: str | None = None
    options: ScanOptions = field(default_factory=ScanOptions)
    config: str | None = None
    resplit: dict[str, Any] | None = None
    """The keywords for `Corpus.resplit`."""
    model: str | None = None
    launch: str = field(default_factory=lambda: secrets.token_hex(8))
    """Tells this start of the server from any other."""

    @property
    def root(self) -> str | None:
        return self.options.confine

    def publish(self) -> None:
        """Hand these settings to the script that Streamlit runs."""
        os.environ[VARIABLE] = json.dumps(asdict(self))

    @classmethod
    def read(cls) -> Self:
        given = json.loads(os.environ.get(VARIABLE, "{}"))
        return cls(**given | {"options": ScanOptions(**given.get("options", {}))})


def shipped_path(in_wheel: str, in_checkout: str) -> Path:
    """A file that lies beside the package in a checkout, and inside it once it is installed."""
    package = Path(__file__).resolve().parents[2]
    return package / in_wheel if (package / in_wheel).exists() else package.parent / in_checkout


def samples(root: str | None) -> dict[str, str]:
    """Path -> title of the samples that lie within `root`, the default first."""
    folder = shipped_path("sample_data", "sample_data")
    paths = {str(folder / name): title for name, title in _SAMPLES.items()}
    fence = Fence(root)
    return {
        path: title for path, title in paths.items() if fence.allows(path) and os.path.exists(path)
    }
