"""One self-contained HTML page on a corpus and a config."""

from ..packages import require_packages

require_packages("The report", "matplotlib")

from .page import report_html  # noqa: E402 (it imports matplotlib)

__all__ = ["report_html"]
