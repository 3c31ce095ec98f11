"""What an export raises."""

from ..collate.notices import NoticeError


class ExportError(NoticeError):
    """An output can't be made or written. The message names the cause and the remedy."""
