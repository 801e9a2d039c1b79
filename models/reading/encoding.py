"""From a file's bytes to its text: gzip, byte-order marks, UTF-16 and line ends."""

from __future__ import annotations

import gzip
import io
import json
import sys
import zlib
from pathlib import Path

from gpuplan.models.reading.errors import InputError, InputFault
from gpuplan.models.schema import limits

_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive or a spreadsheet",
    b"BZh9": "packed with bzip2",
    b"\xfd7zXZ": "packed with xz",
    b"\x28\xb5\x2f\xfd": "packed with zstd",
}


def read_bytes(path: str | Path) -> bytes:
    """A file, or standard input for `-`. Reads no more than it takes to know that the limit is passed."""
    try:
        if str(path) == "-":
            return sys.stdin.buffer.read(limits.BYTES + 1)
        with open(path, "rb") as file:
            return file.read(limits.BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {(error.strerror or str(error)).lower()}") from None


def decode(data: bytes) -> str:
    data = _unzip(data) if _bounded(data).startswith(b"\x1f\x8b") else data
    for magic, kind in _OTHER_FORMATS.items():
        if data.startswith(magic):
            raise InputError(f"the input is {kind}; give JSON or YAML, plain or gzipped")
    # JSON's rule, by the mark or by where the zero bytes lie, is YAML's too.
    encoding = json.detect_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        name = encoding.upper().removesuffix("-SIG")
        message = f"byte 0x{error.object[error.start]:02x} is not {name}; save the file as UTF-8"
        raise InputError([InputFault(message, line=line)]) from None
    # DOS tools end a file with Ctrl-Z.
    return text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def _bounded(data: bytes, when: str = "") -> bytes:
    if len(data) > limits.BYTES:
        raise InputError(
            f"the input is larger than {limits.BYTES >> 20} MiB{when}; leave out jobs from the queue's end"
        )
    return data


def _unzip(data: bytes) -> bytes:
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            return _bounded(file.read(limits.BYTES + 1), " once unzipped")
    except (OSError, EOFError, zlib.error):
        raise InputError("the gzip data is damaged or cut short; pack the file again") from None
