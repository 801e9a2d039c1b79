"""From a file's bytes to its text, for snapshots, plans and traces alike."""

from __future__ import annotations

import bz2
import gzip
import io
import json
import lzma
import re
import sys
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from turbohtml.detect import detect

from gpuplan.models.reading.errors import InputError, InputFault
from gpuplan.models.schema import limits

_PACKED: dict[bytes, Callable[[io.BytesIO], io.BufferedIOBase]] = {
    rb"\x1f\x8b": lambda file: gzip.GzipFile(fileobj=file),
    rb"BZh\d1AY&SY": bz2.BZ2File,
    rb"\xfd7zXZ": lzma.LZMAFile,
}
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or a workbook",
    b"\xd0\xcf\x11\xe0": "a workbook",
    b"\x28\xb5\x2f\xfd": "packed with zstd",
}


@dataclass(frozen=True)
class FileKind:
    """How a kind of file is read."""

    most_bytes: int
    if_too_large: str
    if_not_text: str
    encoding_of: Callable[[bytes], str]


DOCUMENT = FileKind(
    limits.BYTES, "leave out jobs from the queue's end", "give JSON or YAML, plain or gzipped", json.detect_encoding
)
"""JSON and YAML are Unicode by their standards."""
TABLE = FileKind(
    2**30,
    "export fewer months or fewer columns",
    "save the sheet as CSV, or unpack the file",
    lambda data: detect(data).codec or "utf-8",
)
"""A spreadsheet or a scheduler's export, in whatever code page its machine has."""


def read_bytes(path: str | Path, kind: FileKind = DOCUMENT) -> bytes:
    """A file, or standard input for `-`. Reads no more than it takes to know that the limit is passed."""
    try:
        if str(path) == "-":
            return sys.stdin.buffer.read(kind.most_bytes + 1)
        with open(path, "rb") as file:
            return file.read(kind.most_bytes + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {(error.strerror or str(error)).lower()}") from None


def decode(data: bytes, kind: FileKind = DOCUMENT) -> str:
    """The text of bytes that may be packed, with `\\n` at the end of each line."""
    data = _unpacked(data, kind)
    try:
        text = data.decode(kind.encoding_of(data))
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        message = f"byte 0x{error.object[error.start]:02x} is not {error.encoding.upper()}; save the file as UTF-8"
        raise InputError([InputFault(message, line=line)]) from None
    # DOS tools end a file with Ctrl-Z.
    return text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def _unpacked(data: bytes, kind: FileKind) -> bytes:
    too_large = f"the input is larger than {kind.most_bytes >> 20:,} MiB"
    if len(data) > kind.most_bytes:
        raise InputError(f"{too_large}; {kind.if_too_large}")
    if unpack := next((unpack for magic, unpack in _PACKED.items() if re.match(magic, data)), None):
        try:
            data = unpack(io.BytesIO(data)).read(kind.most_bytes + 1)
        except (OSError, EOFError, zlib.error, lzma.LZMAError):
            raise InputError("the packed data is damaged or cut short; pack the file again") from None
        if len(data) > kind.most_bytes:
            raise InputError(f"{too_large} once unzipped; {kind.if_too_large}")
    for magic, name in _NOT_TEXT.items():
        if data.startswith(magic):
            raise InputError(f"the input is {name}; {kind.if_not_text}")
    return data
