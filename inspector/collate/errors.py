"""What this package raises and warns."""


class CollateError(ValueError):
    """A config or an item that can't be used. The message names the cause and the remedy.

    `key` is the config key to change, where a front end can offer to do so.
    """

    def __init__(self, message: str, key: str | None = None) -> None:
        super().__init__(message)
        self.key = key


class CollateWarning(UserWarning):
    """Training can go on, but not quite as configured."""


class BadClip(CollateError):
    """A clip whose samples must not reach the model. `on_error="skip"` passes over it."""
