"""A batch whose keys are all the model's, and which still knows its clips."""

from typing import Any, Self


class ModelBatch(dict[str, Any]):
    """For `model(**batch)`. What the model must not be given, such as `ids`, is an attribute."""

    def __init__(self, keys: Any = (), details: dict[str, Any] | None = None) -> None:
        super().__init__(keys)
        self.details = details or {}

    def __getattr__(self, name: str) -> Any:
        details = vars(self).get("details", {})  # it has none yet while it is unpickled
        if name not in details:
            raise AttributeError(f"This batch has no {name}. Its attributes are {list(details)}.")
        return details[name]

    def __or__(self, other: Any) -> Self:  # type: ignore[override]
        return type(self)({**self, **other}, self.details)

    def to(self, *args: Any, **options: Any) -> Self:
        """On another device. Without this, Lightning and Accelerate would rebuild a bare one."""

        def moved(values: dict[str, Any]) -> dict[str, Any]:
            return {k: v.to(*args, **options) if hasattr(v, "to") else v for k, v in values.items()}

        return type(self)(moved(self), moved(self.details))
