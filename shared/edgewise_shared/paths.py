"""Paths that users type, and small files written for them."""

from collections.abc import Mapping
from pathlib import Path

from edgewise_shared.errors import EdgewiseError, SettingError


def expand_home(path: str | Path) -> Path:
    try:
        return Path(path).expanduser()
    except RuntimeError as error:
        raise SettingError(f"{path} starts in a home folder that does not exist. Give the full path.") from error


def write_new_files(folder: Path, contents: Mapping[str, bytes]) -> list[Path]:
    """Write them all, unless one is there already and differs."""
    paths = {folder / name: content for name, content in contents.items()}
    try:
        for path, content in paths.items():
            if path.exists() and path.read_bytes() != content:
                raise EdgewiseError(
                    f"{path} exists and differs: it may hold your changes. Move it, or choose another folder."
                )
        folder.mkdir(parents=True, exist_ok=True)
        for path, content in paths.items():
            path.write_bytes(content)
    except OSError as error:
        raise EdgewiseError(f"Cannot write to {folder}: {error.strerror}. Choose another folder.") from error
    return list(paths)
