"""The bundled scenarios, and finding the snapshots that a command's arguments name."""

from __future__ import annotations

import os
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

from gpuplan.models.reading import Document, InputError, read_document
from gpuplan.scenarios.bench import generator

FOLDER = Path(__file__).parent
ANSWERS = "expected.yml"
"""A folder may keep its snapshots' right answers in this one file."""
_SUFFIXES = (".json", ".yaml", ".yml")


def examples() -> dict[str, Path]:
    """Whole clusters, to try the planner on."""
    return {path.stem: path for path in sorted(FOLDER.glob("*.yaml"))}


def cases() -> dict[str, Path]:
    """Small snapshots that each show one behaviour."""
    return {path.stem: path for path in sorted(FOLDER.glob("cases/*.yaml"))}


def about(path: Path) -> str:
    """A bundled scenario's first line says what it shows."""
    return path.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")


def open_source(source: str) -> Document:
    """A file, `-`, a bundled scenario or a generated snapshot. A file goes before a name."""
    if source == "-" or (os.path.lexists(source) and not os.path.isdir(source)):
        return read_document(source)
    bundled = examples() | cases()
    if source in bundled:
        return read_document(bundled[source])
    if generator.is_generated(source):
        return Document(generator.by_name(source), source)
    if os.path.isdir(source):
        raise InputError("is a folder; name one file in it", source)
    near = get_close_matches(source, bundled, n=1)
    remedy = f"did you mean {near[0]}?" if near else "`gpuplan examples` lists the bundled ones"
    raise InputError(f"no such file or example; {remedy}", source)


def find_sources(arguments: Iterable[str]) -> list[str]:
    """Each folder is replaced by the JSON and YAML files below it."""
    sources: list[str] = []
    for argument in arguments:
        sources += _files_below(argument) if os.path.isdir(argument) else [argument]
    return list(dict.fromkeys(sources))


def short_names(sources: list[str]) -> dict[str, str]:
    """Each source's file name without suffixes, where that tells it from the others."""
    stems = [stem(source) for source in sources]
    return dict(zip(sources, stems if len(set(stems)) == len(stems) else sources, strict=True))


def stem(source: str) -> str:
    name = Path(Path(source).name.removesuffix(".gz"))
    return name.stem if name.suffix.lower() in _SUFFIXES else name.name


def _files_below(folder: str) -> list[str]:
    found = [
        str(path)
        for path in sorted(Path(folder).rglob("*"))
        if path.name.lower().removesuffix(".gz").endswith(_SUFFIXES)
        and path.name != ANSWERS
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not path.is_dir()
    ]
    if not found:
        raise InputError("holds no .json, .yaml or .yml file; name a folder of snapshots", folder)
    return found
