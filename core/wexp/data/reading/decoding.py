"""A text file's bytes as UTF-8."""

import codecs
import io
import re
from collections.abc import Iterator

from wexp.data.reading.context import Context
from wexp.errors import InputError

# With a free choice, a short header above a page of digits is often taken for another script.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "cp1252")
_CHUNK = 1 << 20
_EVIDENCE_BYTES = 1 << 16
_BARE_RETURN = re.compile(rb"\r(?!\n)")


def to_utf8(data: bytes, context: Context) -> bytes:
    """The text as UTF-8 without a byte-order mark, in which every line ends in LF or CRLF."""
    encoding = context.options.encoding
    if encoding is None and (evidence := _evidence(data)):
        encoding = _detect(evidence)
        if not encoding.startswith("utf"):
            context.warn(f"The text was read as {encoding}. If it looks wrong, set `encoding`.")
    context.applied["encoding"] = encoding or "utf-8"
    is_ready = encoding in (None, "utf-8") and not data.startswith(codecs.BOM_UTF8)
    if is_ready and not (b"\r" in data and _has_bare_return(data)):
        for _ in _decode(data, encoding) if encoding else ():
            pass  # checked, not copied
        return data
    utf8 = io.BytesIO()
    utf8.writelines(_decode(data, encoding or "ascii"))
    return utf8.getvalue()


def _has_bare_return(data: bytes) -> bool:
    # In chunks, between which other threads get their turn.
    for start in range(0, len(data), _CHUNK):
        found = _BARE_RETURN.search(data, start, start + _CHUNK + 1)
        if found and found.start() < start + _CHUNK:
            return True
    return False


def _evidence(data: bytes) -> bytes:
    """The part of the whole file that says anything about its encoding: nothing, for ASCII."""
    head = data[:4096]
    if head.count(0) * 8 > len(head):
        return head
    lines: list[bytes] = []
    size = start = 0
    while start < len(data) and size < _EVIDENCE_BYTES:
        end = data.find(b"\n", start + _CHUNK) + 1 or len(data)
        chunk, start = data[start:end], end
        if not chunk.isascii():
            lines += [line for line in chunk.splitlines(keepends=True) if not line.isascii()]
            size = sum(map(len, lines))
    return b"".join(lines)


def _detect(evidence: bytes) -> str:
    import chardet

    encoding = chardet.detect(
        evidence, include_encodings=_ENCODINGS, max_bytes=_CHUNK, no_match_encoding=None
    )["encoding"]
    if encoding is None:
        raise InputError(
            "The file is not a table in a known format or encoding. If it is text, set `encoding`.",
            field="encoding",
        )
    return codecs.lookup(encoding).name


def _decode(data: bytes, encoding: str) -> Iterator[bytes]:
    text = io.TextIOWrapper(io.BytesIO(data), encoding)
    try:
        yield text.read(1).removeprefix("\ufeff").encode()
        while chunk := text.read(_CHUNK):
            yield chunk.encode()
    except UnicodeError as error:
        raise InputError(
            f"The file is not valid {encoding} throughout ({getattr(error, 'reason', error)}). "
            "Set `encoding`, or save it as UTF-8.",
            field="encoding",
        ) from None
