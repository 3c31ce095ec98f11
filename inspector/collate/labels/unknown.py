"""Notice a vocabulary that doesn't fit the text, which `labels.unknown` would otherwise hide."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from ..config.labels import Labels
from .kinds import composed, is_names, label_kind

FEWEST_UNKNOWN = 5  # fewer can be one odd word in a small batch


def unknown_tokens(labels: Iterable[Any], settings: Labels) -> str | None:
    """What to tell the user, if a high share of the names or tokens becomes `labels.unknown`."""
    kind = label_kind(settings.kind)
    known = {composed(token) for token in settings.vocabulary if token != settings.blank}
    tokens = [token for label in labels if is_names(label) for token in kind.tokens(label)]
    unknown = Counter(token for token in tokens if token not in known)
    count = unknown.total()
    if count < min(FEWEST_UNKNOWN, len(tokens)) or count <= kind.unknown_limit * len(tokens):
        return None
    commonest = [token for token, _ in unknown.most_common(5)]
    cased = not {t.casefold() for t in known}.isdisjoint(t.casefold() for t in commonest)
    return (
        f"{count / len(tokens):.0%} of the {kind.unit} are not in labels.vocabulary and "
        f"become {settings.unknown!r}. The commonest are "
        f"{', '.join(repr(token[:40]) for token in commonest)}. "
        + ("Some differ from its entries only in upper and lower case. " if cased else "")
        + "Add them to labels.vocabulary, or write the labels as it does."
    )
