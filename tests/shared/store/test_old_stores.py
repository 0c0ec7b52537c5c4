"""What each format version wrote still opens whole, and can be added to. See tools/write_store_fixtures.py."""

import json
import shutil
from pathlib import Path

import pytest

from edgewise_host.link.pull import pull
from edgewise_shared.store import folder as state_folder
from support.stores import assert_holds, contents, decoded, write_store


@pytest.fixture(params=[1])
def old(request, tmp_path):
    return shutil.copytree(Path(__file__).parents[2] / "fixtures" / f"store-{request.param}", tmp_path / "old")


def test_they_open_whole(old):
    kept = json.loads((old / "contents.json").read_bytes())
    assert [len(device["windows"]) for device in kept.values()] == [6, 2]
    assert_holds(decoded(old / "archive.db"), kept)
    assert_holds(decoded(old / "state"), {"north": kept["north"]})


def test_the_device_and_the_pulls_go_on(old, monkeypatch):
    monkeypatch.setattr(state_folder, "_BOARD_SERIAL", old / "none")
    write_store(old / "state", 2, name="north")
    assert pull(str(old / "state"), old / "archive.db", raw=True).added["snapshots"] == 2
    assert contents(old / "archive.db", "north") == contents(old / "state")
