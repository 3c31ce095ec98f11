"""Source code that drops and crops clips as the `length` section says."""

from .translation import Translation

_STARTS = {
    "keep_start": "0",
    "keep_center": "spare // 2",
    "keep_end": "spare",
    "random_crop": "int(torch.randint(spare + 1, ()))",
}


def limits_source(
    translation: Translation, least: int, most: int | None, length: str
) -> tuple[str, str | None]:
    """Lines that set the limits in samples, and a test that keeps a clip of this `length`.

    The test is None if no clip is dropped.
    """
    limits, test = "", length
    if translation.drops_short:
        limits += f"MIN_LENGTH = {least}\n"
        test = f"MIN_LENGTH <= {test}"
    if most:
        limits += f"MAX_LENGTH = {most}\n"
    if translation.drops_long:
        test = f"{test} <= MAX_LENGTH"
    return limits, test if translation.drops_short or translation.drops_long else None


def crop_source(translation: Translation) -> str:
    """A function `crop(signal)`, followed by blank lines, that needs `MAX_LENGTH` and `torch`."""
    if not translation.crops:
        return ""
    return f"""\
def crop(signal):
    spare = max(len(signal) - MAX_LENGTH, 0)
    start = {_STARTS[translation.config.length.too_long]}
    return signal[start : start + MAX_LENGTH]


"""
