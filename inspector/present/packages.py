"""The packages that the light install leaves out."""

from importlib.util import find_spec

from ..collate.notices import NoticeError


class MissingPackage(NoticeError, ImportError):
    """The command prints it as a message, and a program catches it as any failed import."""


def require_packages(feature: str, *packages: str) -> None:
    """Raise `MissingPackage`, saying what to install, unless all of them are there."""
    if missing := [name for name in packages if find_spec(name) is None]:
        raise MissingPackage(
            f"{feature} needs {', '.join(missing)}, which padwise's light install leaves out. "
            "For the whole install, run `pip install .` in padwise's folder. "
            f"Or run: pip install {' '.join(missing)}"
        )
