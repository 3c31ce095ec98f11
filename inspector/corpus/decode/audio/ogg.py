"""The pages of an Ogg Vorbis or Opus file (RFC 3533), which show whether it is whole."""

from typing import NamedTuple

from fastcrc import crc32

from ..cache import Cache
from .base import Data, Unsupported
from .seeking import LONG_BYTES

_HEADER = 27
_LAST_PAGE = 4  # the end-of-stream flag
_MAX_STRAY_BYTES = 4096  # room for a tag, but not for more audio


class Ending(NamedTuple):
    """`patch` is an offset and the header to read there, if the last page lacks its flag."""

    cut: bool
    patch: tuple[int, bytes] | None = None


_ENDINGS: Cache[Ending] = Cache(1 << 14)  # of long files; about 10 MB


def ending(data: Data) -> Ending:
    """Walk the pages. A chain of streams is `Unsupported`: libsndfile reads only one."""
    if data.size <= LONG_BYTES or (key := data.identity()) is None:
        return _walk(data)
    return _ENDINGS.get(key) or _ENDINGS.put(key, _walk(data))


def _walk(data: Data) -> Ending:
    if not data.head[28:].startswith((b"\x01vorbis", b"OpusHead")):
        raise Unsupported
    position, last, ended = 0, 0, False
    serial = data.head[14:18]
    while position < data.size:
        page = data.read(position, _HEADER + 255)
        if len(page) < _HEADER or not page.startswith(b"OggS"):
            if data.size - position > _MAX_STRAY_BYTES:
                raise Unsupported
            break
        if ended or page[14:18] != serial:
            raise Unsupported
        last, ended = position, bool(page[5] & _LAST_PAGE)
        position += _HEADER + page[26] + sum(page[_HEADER : _HEADER + page[26]])
    if ended or position != data.size:
        return Ending(not ended or position > data.size)
    # Some recorders never set the flag, and libsndfile then refuses the end of their Opus.
    whole = bytearray(data.read(last, position - last))
    stored, whole[22:26] = whole[22:26], bytes(4)
    if stored != _checksum(whole) or whole[26 + whole[26]] == 255:  # 255: a packet goes on
        return Ending(True)
    whole[5] |= _LAST_PAGE
    return Ending(False, (last, bytes(whole[:22]) + _checksum(whole)))


def _checksum(page: bytearray) -> bytes:
    return (crc32.cksum(bytes(page)) ^ 0xFFFFFFFF).to_bytes(4, "little")
