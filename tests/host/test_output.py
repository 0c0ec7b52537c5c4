"""An output file appears whole or not at all."""

import pytest

from edgewise_host.output import output_file
from edgewise_shared.errors import EdgewiseError
from support.programs import edgewise


def test_a_failure_leaves_the_old_file_and_no_draft(tmp_path):
    (tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt), output_file(tmp_path / "out") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": "old"}


def test_a_link_and_a_private_mode_are_kept(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    with output_file(tmp_path / "link") as file:
        file.write(b"new")
    assert (tmp_path / "real").read_text() == "new"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600


def test_an_input_is_not_overwritten_under_another_name(tmp_path):
    (tmp_path / "data").write_text("precious")
    (tmp_path / "link").symlink_to("data")
    with pytest.raises(EdgewiseError, match="also an input"), output_file(tmp_path / "link", [tmp_path / "data"]):
        pass


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(EdgewiseError, match="Cannot write"), output_file(tmp_path):
        pass


@pytest.mark.parametrize(
    ("command", "name", "ending"),
    [
        ("solve in.csv", "weights.csv", ".npz"),
        ("report in.csv", "plant.db", ".html"),
        ("denoise in.csv", "clean.XLSX", ".csv"),
        ("emulate", "plant.npy", ".csv"),
        ("demo", "demo.pdf", ".html"),
    ],
)
def test_a_name_that_promises_another_format_is_refused(tmp_path, command, name, ending):
    (tmp_path / name).write_text("precious")
    assert f"in {ending}" in edgewise(*command.split(), "--out", name, status=2, cwd=tmp_path).stderr
    assert (tmp_path / name).read_text() == "precious"
