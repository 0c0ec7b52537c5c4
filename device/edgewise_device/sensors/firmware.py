"""Handing out the MicroPython sensor node."""

from pathlib import Path

from edgewise_shared.errors import EdgewiseError

_PACKAGE = Path(__file__).parent.parent


def write_firmware(folder: Path) -> list[Path]:
    """Copy the node's files into `folder`. A file that is there already, and differs, is never replaced."""
    shipped = _PACKAGE / "firmware"
    sources = sorted((shipped if shipped.is_dir() else _PACKAGE.parent / "firmware").glob("*.py"))
    contents = {folder / source.name: source.read_bytes() for source in sources}
    try:
        for path, content in contents.items():
            if path.exists() and path.read_bytes() != content:
                raise EdgewiseError(f"{path} exists and may hold your changes. Move it, or choose another folder.")
        folder.mkdir(parents=True, exist_ok=True)
        for path, content in contents.items():
            path.write_bytes(content)
    except OSError as error:
        raise EdgewiseError(f"Cannot write to {folder}: {error.strerror}. Choose another folder.") from error
    return list(contents)
