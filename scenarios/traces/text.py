"""A trace file's text. Traces are larger than snapshots, and may hold bytes that are not UTF-8."""

from __future__ import annotations

import bz2
import gzip
import io
import json
import lzma
import sys
import zlib
from pathlib import Path

from gpuplan.models.reading import InputError

MAX_BYTES = 2**30


def read_text(path: str | Path) -> str:
    """A file, or standard input for `-`: plain, or packed with gzip, bzip2 or xz."""
    try:
        if str(path) == "-":
            data = sys.stdin.buffer.read(MAX_BYTES + 1)
        else:
            with open(path, "rb") as file:
                data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {(error.strerror or str(error)).lower()}") from None
    data = _unpack(data)
    if len(data) > MAX_BYTES:
        raise InputError(f"is larger than {MAX_BYTES >> 30} GiB; export fewer months or fewer columns")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError("is a workbook or a zip archive; save the sheet as CSV, or unpack the archive")
    return _decode(data).lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def _unpack(data: bytes) -> bytes:
    try:
        if data.startswith(b"\x1f\x8b"):
            return gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)
        if data[:3] == b"BZh" and data[4:10] == b"1AY&SY":
            return bz2.BZ2File(io.BytesIO(data)).read(MAX_BYTES + 1)
        if data.startswith(b"\xfd7zXZ"):
            return lzma.LZMAFile(io.BytesIO(data)).read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error, lzma.LZMAError):
        raise InputError("is damaged or cut short; pack the file again") from None
    return data


def _decode(data: bytes) -> str:
    encoding = json.detect_encoding(data)
    if not encoding.startswith("utf-8"):
        return data.decode(encoding, errors="replace")
    try:
        return data.decode(encoding)
    except UnicodeDecodeError:
        # Line by line, so that one stray byte does not spoil a file that is otherwise UTF-8.
        return "".join(map(_decode_line, data.splitlines(keepends=True)))


def _decode_line(line: bytes) -> str:
    try:
        return line.decode()
    except UnicodeDecodeError:
        text = line.decode(errors="replace")
        has_utf8 = any(character > "\x7f" and character != "\ufffd" for character in text)
        return text if has_utf8 else line.decode("cp1252", errors="replace")
