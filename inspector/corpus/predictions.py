"""The role `prediction`. Its column stays an extra one, so that it reaches no batch unasked."""

from collections.abc import Sequence

from .manifests.columns import USUAL_PREDICTIONS, find_column
from .options import ScanOptions


def prediction_column(extras: Sequence[str], options: ScanOptions) -> str | None:
    """The extra column that holds a model's predictions. A joined table's comes first."""
    told = options.column_map.get("prediction")
    for name in USUAL_PREDICTIONS if told is None else filter(None, [told]):
        for spelled in (f"joined_{name}", name, f"manifest_{name}"):
            if found := find_column(spelled, extras):
                return found
    return None
