"""Give the light install the whole one's metadata, less the dependencies that it leaves out."""

import tomllib
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.requirements import Requirement


class LightMetadata(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        whole = tomllib.loads((Path(self.root).parent / "pyproject.toml").read_text("utf-8"))
        metadata |= {key: whole["project"][key] for key in metadata["dynamic"]}
        metadata["dependencies"] = [
            line
            for line in metadata["dependencies"]
            if Requirement(line).name not in self.config["leave-out"]
        ]
