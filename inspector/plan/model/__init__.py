"""What `check_model` found, as plain data. Nothing here imports torch or runs the user's code."""

from .report import ModelReport

__all__ = ["ModelReport"]
