"""The configuration and plugins that a site installs."""

from __future__ import annotations

from importlib.resources import files
from pathlib import Path


def write_site_files(folder: Path) -> list[Path]:
    """A site may have a `job_submit.lua` of its own, so nothing is written if any file would be replaced."""
    shipped = {folder / file.name: file.read_bytes() for file in (files(__package__) / "site").iterdir()}
    if clashes := sorted(path.name for path, data in shipped.items() if path.exists() and path.read_bytes() != data):
        raise ValueError(f"{folder} has its own {', '.join(clashes)}. Write to an empty folder, and merge by hand.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, data in shipped.items():
        path.write_bytes(data)
        if path.suffix == ".sh":
            path.chmod(0o755)
    return sorted(shipped)
