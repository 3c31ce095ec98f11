"""Labels and transcripts -> padded ids."""

from .encoder import LabelEncoder
from .kinds import is_names, label_kind
from .unknown import unknown_tokens

__all__ = ["LabelEncoder", "is_names", "label_kind", "unknown_tokens"]
