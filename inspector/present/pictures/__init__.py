"""Matplotlib pictures for the app, the report and notebooks.

They are transparent and hold none of the user's text, so they suit both themes and need no fonts.
"""

from .batch import batch, rows_at_once
from .canvas import Picture
from .epoch import epochs
from .lengths import histogram
from .trial import accuracy_curve

__all__ = ["Picture", "accuracy_curve", "batch", "epochs", "histogram", "rows_at_once"]
