"""Names of ports and files that work differently on other systems."""

import contextlib
import sqlite3
from pathlib import PureWindowsPath

import pytest
import serial
from serial.tools import list_ports, list_ports_common

from edgewise_shared.errors import SettingError
from edgewise_shared.ports import Port, PortError
from edgewise_shared.store.database import sqlite_uri
from support.ptys import Pty


def test_a_port_that_is_found_by_pattern_may_be_absent_for_a_while(tmp_path, monkeypatch):
    monkeypatch.setattr(
        list_ports, "comports", lambda *_: [list_ports_common.ListPortInfo(str(path)) for path in tmp_path.iterdir()]
    )
    for name in ("board0", "board1"):
        with pytest.raises(PortError, match="no such port"):
            Port("hwgrep://board[01]$")
        with Pty(tmp_path / name) as pty, Port("hwgrep://board[01]$") as port:
            pty.write(b"1")
            assert port.read(60) == b"1"
    with pytest.raises(SettingError):
        Port("hwgrep://board[")


def test_a_busy_com_port_gets_the_right_advice(monkeypatch):
    def open_as_on_windows(_):
        raise serial.SerialException("could not open port 'COM3': PermissionError(13, 'Zugriff verweigert', None, 5)")

    monkeypatch.setattr(serial.Serial, "open", open_as_on_windows)
    with pytest.raises(PortError, match="another program is using it"):
        Port("COM3")


def test_sqlite_takes_the_address_of_a_file_on_a_windows_share(tmp_path):
    """Linux reads //tmp/x as /tmp/x, so the share can be this folder."""
    share = PureWindowsPath(f"/{tmp_path}/plant é #1?.db")
    assert share.drive.startswith("\\\\")
    with contextlib.closing(sqlite3.connect(sqlite_uri(share, "rwc"), uri=True)) as connection:
        connection.execute("CREATE TABLE t (x)")
    assert [file.name for file in tmp_path.iterdir()] == ["plant é #1?.db"]
