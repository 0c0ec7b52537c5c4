"""The files that make a system service of edgewise, filled in for this installation."""

import json
import os
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from stat import S_IXGRP, S_IXOTH, S_IXUSR
from string import Template

from edgewise_device.service.board import require_64_bits
from edgewise_device.service.settings_file import load_settings
from edgewise_shared.errors import SettingError
from edgewise_shared.paths import write_new_files

_PI_5_DEBUG_PORT = "ttyAMA10"
DESTINATIONS = {
    "edgewise.toml": "/etc/edgewise",
    "edgewise.service": "/etc/systemd/system",
    "70-edgewise.rules": "/etc/udev/rules.d",
    "90-edgewise-journal.conf": "/etc/systemd/journald.conf.d",
}


def write_deploy_files(
    folder: Path, *, ports: Sequence[str], bauds: Sequence[int], link: str | None, user: str
) -> list[str]:
    """Write the settings file, the unit and their two helpers. Returns the shell commands that install them."""
    require_64_bits()
    rig = load_settings(service={"sensor": ports, "link": link, "state": "."}).rig().with_options({"baud": bauds})
    if not re.fullmatch(r"\w[\w.-]*", user):
        raise SettingError(f"'{user}' is not the name of an account. Give one with --user.")
    for needed in (Path(sys.executable), Path(sys.executable).resolve(), Path(__file__).resolve()):
        _require_reachable(needed, user)
    for port in (*(sensor.port for sensor in rig.sensors), link):
        if port == "/dev/serial0" and Path(port).resolve().name == _PI_5_DEBUG_PORT:
            raise SettingError(
                f"On this Pi, {port} is the debug connector. Name /dev/ttyAMA0 for pins 8 and 10, "
                f"or /dev/{_PI_5_DEBUG_PORT} for that connector."
            )
    tables = [
        f"\n[sensors.{_quoted(sensor.name)}]\nport = {_quoted(sensor.port)}\nbaud = {sensor.settings.baud}\n"
        for sensor in rig.sensors
    ]
    lone = len(tables) == 1
    values = {
        "python": _quoted(sys.executable).replace("%", "%%"),
        "user": user,
        "sensor": f"sensor = {_quoted(ports[0])}"
        if lone
        else "# period = 0.1                 # seconds between joined samples",
        "own": f'baud = {bauds[-1]}\n# names = ["pump", "flow", "level"]\n' if lone else "",
        "tables": "" if lone else "".join(tables),
        "link": f"link = {_quoted(link)}" if link else '# link = "/dev/serial0"        # on a Pi 5, /dev/ttyAMA0',
    }
    texts = {name: Template((_templates() / name).read_text()).substitute(values).encode() for name in DESTINATIONS}
    write_new_files(folder, texts)
    return [
        *(
            shlex.join(["sudo", "install", "-b", "-D", "-m", "644", "-t", place, str(folder.absolute() / name)])
            for name, place in DESTINATIONS.items()
        ),
        "sudo udevadm control --reload",
        "sudo systemctl restart systemd-journald",
        "sudo journalctl --flush",
        "sudo systemctl daemon-reload",
        "sudo systemctl enable --now --no-block edgewise",
    ]


def _require_reachable(file: Path, user: str) -> None:
    """By default uv installs Python in the home of whoever runs it, which is closed to other accounts."""
    import pwd

    try:
        account = pwd.getpwnam(user)
    except KeyError:  # It is yet to be made.
        return
    groups = os.getgrouplist(user, account.pw_gid)
    for folder in file.parents if account.pw_uid else ():
        facts = folder.stat()
        may_enter = S_IXUSR if facts.st_uid == account.pw_uid else S_IXGRP if facts.st_gid in groups else S_IXOTH
        if not facts.st_mode & may_enter:
            raise SettingError(
                f"The service needs {file}, but {user} cannot enter {folder}. "
                "Install Python and edgewise under /opt, as docs/pi-setup.md shows."
            )


def _templates() -> Path:
    """A wheel holds them inside the package, and a checkout beside it."""
    package = Path(__file__).parent.parent
    return package / "deploy" if (package / "deploy").is_dir() else package.parent / "deploy"


def _quoted(text: str) -> str:
    """In double quotes. TOML and systemd both read JSON's escapes."""
    return json.dumps(text, ensure_ascii=False)
