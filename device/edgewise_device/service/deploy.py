"""The files that make a system service of edgewise, filled in for this installation."""

import json
import re
import shlex
import sys
from pathlib import Path
from string import Template

from edgewise_device.service.board import require_64_bits
from edgewise_device.service.settings import load_settings
from edgewise_shared.errors import SettingError
from edgewise_shared.paths import write_new_files

DESTINATIONS = {
    "edgewise.toml": "/etc/edgewise",
    "edgewise.service": "/etc/systemd/system",
    "70-edgewise.rules": "/etc/udev/rules.d",
}


def write_deploy_files(folder: Path, *, sensor: str, baud: int, link: str | None, user: str) -> list[str]:
    """Write the settings file, the unit and the udev rule. Returns the shell commands that install them."""
    require_64_bits()
    load_settings(service={"sensor": sensor, "link": link, "state": "."}, sensor={"baud": baud})
    if not re.fullmatch(r"\w[\w.-]*", user):
        raise SettingError(f"'{user}' is not the name of an account. Give one with --user.")
    values = {
        "python": _quoted(sys.executable).replace("%", "%%"),
        "user": user,
        "sensor": _quoted(sensor),
        "baud": baud,
        "link": f"link = {_quoted(link)}" if link else '# link = "/dev/serial0"',
    }
    texts = {name: Template((_templates() / name).read_text()).substitute(values).encode() for name in DESTINATIONS}
    write_new_files(folder, texts)
    return [
        *(
            shlex.join(["sudo", "install", "-b", "-D", "-m", "644", "-t", place, str(folder.absolute() / name)])
            for name, place in DESTINATIONS.items()
        ),
        "sudo udevadm control --reload",
        "sudo systemctl daemon-reload",
        "sudo systemctl enable --now --no-block edgewise",
    ]


def _templates() -> Path:
    """A wheel holds them inside the package, and a checkout beside it."""
    package = Path(__file__).parent.parent
    return package / "deploy" if (package / "deploy").is_dir() else package.parent / "deploy"


def _quoted(text: str) -> str:
    """In double quotes. TOML and systemd both read JSON's escapes."""
    return json.dumps(text, ensure_ascii=False)
