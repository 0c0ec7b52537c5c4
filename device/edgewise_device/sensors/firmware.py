"""Handing out the MicroPython sensor node."""

from pathlib import Path

from edgewise_shared.paths import write_new_files

_PACKAGE = Path(__file__).parent.parent


def write_firmware(folder: Path) -> list[Path]:
    """Copy the node's files into `folder`. A file that is there already, and differs, is never replaced."""
    shipped = _PACKAGE / "firmware"
    sources = sorted((shipped if shipped.is_dir() else _PACKAGE.parent / "firmware").glob("*.py"))
    return write_new_files(folder, {source.name: source.read_bytes() for source in sources})
