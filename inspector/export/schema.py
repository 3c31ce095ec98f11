"""The config's JSON Schema. `python -m inspector.export.schema` prints it."""

import json
from typing import Any

from ..collate import CollateConfig


def json_schema() -> dict[str, Any]:
    """Each key's type, range and meaning. Rules that span keys are checked on loading only."""
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **CollateConfig.model_json_schema(),
    }


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=2))
