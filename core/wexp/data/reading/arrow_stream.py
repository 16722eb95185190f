"""Tells the Arrow streams that are safe to read in this process, which prediction needs for speed.

Such a stream is uncompressed, has flat columns, and states no size that its bytes do not back.
Each message starts with a FlatBuffers table, whose slots are set by Arrow's Message.fbs.
"""

from functools import lru_cache
from struct import Struct, error, unpack_from

MESSAGE_START = b"\xff\xff\xff\xff"

_INT, _UINT, _LONG, _SHORT = (Struct(code).unpack_from for code in ("<i", "<I", "<q", "<H"))
_SCHEMA, _DICTIONARY, _BATCH = 1, 2, 3
# Int, FloatingPoint, Utf8, Bool, Date, Time, Timestamp, LargeUtf8 and Utf8View.
_FLAT_TYPES = {2, 3, 5, 6, 8, 9, 10, 20, 24}
_CACHED_BYTES = 4096


def is_plain_stream(data: bytes) -> bool:
    position = 0
    try:
        while position < len(data):
            size = _UINT(data, position + 4)[0]
            if not data.startswith(MESSAGE_START, position):
                return False
            if size == 0:
                return position > 0
            measure = _body_size if size <= _CACHED_BYTES else _body_size.__wrapped__
            body = measure(data[position + 8 : position + 8 + size])
            if body < 0:
                return False
            position += 8 + size + body
    except (error, IndexError):
        return False
    return position == len(data)


@lru_cache(maxsize=64)
def _body_size(message: bytes) -> int:
    """The bytes that follow a message, or -1 if it is not plain. Clients repeat their messages."""
    root = _UINT(message, 0)[0]
    kind, header = message[_slot(message, root, 1)], _follow(message, root, 2)
    body = _LONG(message, at)[0] if (at := _slot(message, root, 3)) else 0
    if kind == _SCHEMA:
        fields = _follow(message, header, 1)
        starts = range(fields + 4, fields + 4 + 4 * _UINT(message, fields)[0], 4)
        is_flat = all(_is_flat(message, at + _UINT(message, at)[0]) for at in starts)
        return 0 if is_flat and not body else -1
    batch = _follow(message, header, 1) if kind == _DICTIONARY else header
    if kind not in (_DICTIONARY, _BATCH) or _slot(message, batch, 3):
        return -1
    rows = _LONG(message, at)[0] if (at := _slot(message, batch, 0)) else 0
    nodes, buffers = _longs(message, batch, 1, 2), _longs(message, batch, 2, 2)
    variadic = _longs(message, batch, 4, 1)
    backed = (
        all(0 <= count <= 8 * body for count in (rows, *nodes, *buffers))
        and all(
            start + size <= body for start, size in zip(buffers[::2], buffers[1::2], strict=True)
        )
        and sum(buffers[1::2]) <= body
        and all(0 <= count <= len(buffers) for count in variadic)
    )
    return body if backed else -1


def _is_flat(message: bytes, field: int) -> bool:
    children = _follow(message, field, 5)
    has_children = children and _UINT(message, children)[0]
    return message[_slot(message, field, 2)] in _FLAT_TYPES and not has_children


def _slot(message: bytes, table: int, number: int) -> int:
    """Where a table's field is, or 0 if it is absent."""
    layout = table - _INT(message, table)[0]
    if layout < 0:
        raise IndexError(layout)
    if 4 + 2 * number >= _SHORT(message, layout)[0]:
        return 0
    offset: int = _SHORT(message, layout + 4 + 2 * number)[0]
    return offset and table + offset


def _follow(message: bytes, table: int, number: int) -> int:
    at = _slot(message, table, number)
    return at and at + int(_UINT(message, at)[0])


def _longs(message: bytes, table: int, number: int, each: int) -> tuple[int, ...]:
    at = _follow(message, table, number)
    return unpack_from(f"<{each * _UINT(message, at)[0]}q", message, at + 4) if at else ()
