"""ssh:// against a real sshd, with its own keys and settings, on loopback."""

import getpass
import json
import os
import shlex
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from edgewise_host.link.ssh import ssh_command
from edgewise_shared.errors import SettingError
from support.programs import EDGEWISE, EDGEWISE_DEVICE, edgewise, needs, wait_for
from support.stores import contents, write_store


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The address's start, and the environment in which it is trusted."""
    sshd, ssh, keygen = map(needs, ("sshd", "ssh", "ssh-keygen"))
    home = tmp_path_factory.mktemp("sshd")
    for key in ("host", "user"):
        subprocess.run([keygen, "-q", "-t", "ed25519", "-N", "", "-f", home / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (home / "known").write_text(f"[127.0.0.1]:{port} {(home / 'host.pub').read_text()}")
    (home / "server").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {home}/host\nAuthorizedKeysFile {home}/user.pub\nPidFile none\n"
        "StrictModes no\nUsePAM no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
    )
    (home / "client").write_text(
        f"IdentityFile {home}/user\nIdentitiesOnly yes\nIdentityAgent none\nUserKnownHostsFile {home}/known\n"
        "BatchMode yes\n"
    )
    if os.geteuid() == 0:  # Debian's sshd needs this empty folder, which its own service would make.
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
    log = home / "log"
    log.touch()
    with subprocess.Popen([sshd, "-D", "-E", log, "-f", home / "server"]) as process:
        try:
            wait_for(lambda: "listening" in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            settings = {"EDGEWISE_SSH": shlex.join([ssh, "-F", str(home / "client")])}
            settings["EDGEWISE_REMOTE"] = "echo Welcome; " + shlex.join(EDGEWISE_DEVICE)
            yield f"ssh://{getpass.getuser()}@127.0.0.1:{port}", os.environ | settings
        finally:
            process.terminate()


def test_pull_and_status_with_a_banner_and_an_awkward_folder_name(server, tmp_path):
    address, env = server
    state = tmp_path / "it's $HOME; #1?"
    write_store(state, 300, channels=20)
    edgewise("pull", f"{address}{state}", tmp_path / "archive.db", "--raw", env=env)
    assert contents(tmp_path / "archive.db") == contents(state)
    assert json.loads(edgewise("status", f"{address}{state}", "--json", env=env).stdout)["snapshots"] == 300


@pytest.mark.parametrize("command", ["pull", "watch"])
def test_a_question_from_ssh_stays_on_the_screen(server, tmp_path, command):
    """A host key is asked about at each login, so also when `watch` connects again after its far end has died."""
    address, env = server
    write_store(tmp_path / "state", 5)
    asking = " -o BatchMode=no -o StrictHostKeyChecking=ask -o UserKnownHostsFile=/dev/null"
    remote = f"echo $$ >{tmp_path}/pid; exec " + shlex.join(EDGEWISE_DEVICE)
    env = env | {"EDGEWISE_SSH": env["EDGEWISE_SSH"] + asking, "EDGEWISE_REMOTE": remote}
    line = shlex.join([*EDGEWISE, command, f"{address}{tmp_path}/state", *["a.db"] * (command == "pull")])

    def tmux(*arguments):
        program = [needs("tmux"), "-S", tmp_path / "tmux", "-f", os.devnull]
        return subprocess.check_output([*program, *arguments], env=env, cwd=tmp_path, text=True)

    def screen():
        return tmux("capture-pane", "-p", "-J")

    def answer():
        wait_for(lambda: "fingerprint is" in screen())
        time.sleep(1.5)
        assert "Are you sure" in screen()
        tmux("send-keys", "yes", "Enter")
        wait_for(lambda: ("5 snapshots" if command == "pull" else "ch0 -> ch1") in screen())

    tmux("new-session", "-d", "-x", "120", "-y", "30", line + "; sleep 600")
    try:
        answer()
        if command == "watch":
            os.kill(int((tmp_path / "pid").read_text()), 15)
            answer()
    finally:
        tmux("kill-server")


def test_a_windows_path_keeps_its_backslashes(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setenv("EDGEWISE_SSH", r""""C:\Program Files\ssh.exe" -i \\nas\keys\rig's#1""")
    assert ssh_command("ssh://rig/state")[:3] == [r"C:\Program Files\ssh.exe", "-i", r"\\nas\keys\rig's#1"]


def test_each_failure_names_its_cause(server, tmp_path):
    address, env = server
    for changes, message in (
        ({}, "is not a folder"),
        ({"EDGEWISE_REMOTE": str(tmp_path / "not-installed")}, "Set EDGEWISE_REMOTE"),
        ({"EDGEWISE_SSH": env["EDGEWISE_SSH"] + " -o PubkeyAuthentication=no"}, "Permission denied"),
        ({"EDGEWISE_SSH": str(tmp_path / "no-ssh")}, "Install an OpenSSH client"),
    ):
        done = edgewise("status", f"{address}{tmp_path}/absent", env=env | changes, status=1)
        assert message in done.stderr and done.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("address", "host", "folder"),
    [("ssh://Rig/~/state", "Rig", "~/state"), ("ssh://pi@[::1]:22/a%20b", "pi@::1", "/a b")],
)
def test_addresses(address, host, folder):
    *_, given, remote = ssh_command(address)
    assert (given, shlex.split(remote)[-1]) == (host, folder)


@pytest.mark.parametrize("address", ["ssh://-v/x", "ssh://rig", "ssh:///x", "ssh://rig:port/x", "ssh://a:b@rig/x"])
def test_a_malformed_address_is_refused(address):
    with pytest.raises(SettingError, match="Write it as"):
        ssh_command(address)
