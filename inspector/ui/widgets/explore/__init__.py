"""Exploring a corpus: the clip viewer, the one filter, and tables that sort on the server."""

from .filtering import count_matching, filter_chips, show_clips
from .viewer import viewer

__all__ = ["count_matching", "filter_chips", "show_clips", "viewer"]
