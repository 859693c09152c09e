from __future__ import annotations

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import psutil
import pytest
from filelock import FileLock, Timeout

from partialab.errors import PartialabError
from partialab.progress import Progress
from partialab.studio import installation
from partialab.studio.addresses import free_port
from partialab.studio.server import PrivateServer
from tests.studio_fixtures import call_api


class Notes(Progress):
    def __init__(self):
        self.notes = []

    def note(self, message):
        self.notes.append(message)

    warn = note


def test_a_server_that_was_never_set_up(tmp_path, monkeypatch):
    monkeypatch.setenv("PARTIALAB_STUDIO_HOME", str(tmp_path / "home"))
    server = PrivateServer()
    assert server.home == tmp_path / "home"
    assert (server.status(), server.stop()) == (None, False)
    assert not server.home.exists()


def test_a_busy_port_is_an_error(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        with pytest.raises(PartialabError, match=f"Port {port} is in use"):
            PrivateServer(tmp_path).start(port=port)


def test_stop_spares_a_process_that_reuses_the_pid(tmp_path):
    command = [sys.executable, "-c", "import sys; sys.stdin.read()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as other:
        created = psutil.Process(other.pid).create_time() - 60
        state = {"port": free_port(), "pid": other.pid, "created": created}
        (tmp_path / "server.json").write_text(json.dumps(state))
        server = PrivateServer(tmp_path)
        assert not server.status().running
        assert not server.stop()
        assert other.poll() is None


def test_an_install_never_clears_someone_elses_folder(tmp_path):
    (tmp_path / "env").mkdir()
    (tmp_path / "env" / "thesis.txt").write_text("mine")
    with pytest.raises(PartialabError, match="did not put there"):
        installation.install(tmp_path / "env")
    assert (tmp_path / "env" / "thesis.txt").read_text() == "mine"


def test_a_failed_install_is_announced_explained_and_begun_afresh(tmp_path, monkeypatch):
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_FIND_LINKS", str(tmp_path))  # in place of any folder that pip knows
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "empty cache"))
    progress, leftover = Notes(), tmp_path / "env" / "leftover"
    for _ in range(2):
        with pytest.raises(PartialabError, match=r"Could not install .*install\.log"):
            installation.install(tmp_path / "env", progress=progress)
        assert not leftover.exists()
        leftover.touch()
    assert ["Downloading Label Studio" in note for note in progress.notes] == [True, True]


@pytest.mark.studio
def test_a_failed_start_names_the_log(tmp_path):
    (tmp_path / "data").write_text("a file where the server needs a folder")
    server = PrivateServer(tmp_path)
    with pytest.raises(PartialabError, match="stopped while starting") as caught:
        server.start(port=free_port())
    assert str(server.log) in str(caught.value)
    assert "FileExistsError" in server.log.read_text("utf-8")
    assert not server.status().running


def listening(server):
    process = psutil.Process(server.status().pid)
    return {
        f"http://{connection.laddr.ip}:{connection.laddr.port}"
        for member in [process, *process.children()]
        for connection in member.net_connections()
        if connection.status == psutil.CONN_LISTEN
    }


@pytest.mark.studio
def test_it_listens_on_loopback_only(private_server, studio_server):
    assert listening(private_server) == {studio_server.url}
    assert studio_server.url.startswith("http://127.0.0.1:")


@pytest.mark.studio
def test_the_password_logs_in_and_sign_up_is_closed(studio_server):
    def submit(path, email, password):
        with httpx.Client(base_url=studio_server.url, trust_env=False, timeout=120) as browser:
            browser.get("/user/login/")
            form = {"csrfmiddlewaretoken": browser.cookies["csrftoken"]}
            return browser.post(path, data=form | {"email": email, "password": password})

    assert submit("/user/login/", studio_server.email, studio_server.password).is_redirect
    assert submit("/user/signup/", "new@example.com", "a long password").status_code == 403


@pytest.mark.studio
def test_secrets_stay_in_one_private_file(private_server, studio_server):
    shown = repr(studio_server) + private_server.log.read_text("utf-8")
    assert studio_server.api_key not in shown
    assert studio_server.password not in shown
    if os.name == "posix":
        assert private_server.home.stat().st_mode & 0o777 == 0o700
        assert (private_server.home / "server.json").stat().st_mode & 0o777 == 0o600


@pytest.mark.studio
def test_starting_again_changes_nothing(private_server):
    before, progress = private_server.status(), Notes()
    assert PrivateServer(private_server.home).start(progress=progress) == before
    assert progress.notes == []
    with pytest.raises(PartialabError, match="already running"):
        private_server.start(port=free_port())


@pytest.mark.studio
def test_a_server_with_another_releases_script_asks_for_a_restart(private_server, studio_server):
    progress, page = Notes(), private_server.home / "extension" / "base.html"
    private_server.start(progress=progress)
    assert progress.notes == []
    page.rename(kept := page.with_suffix(".kept"))
    private_server.start(progress=progress)
    kept.rename(page)
    assert "run `partialab studio stop`" in progress.notes[0]


def test_a_restart_keeps_the_port_and_data_whatever_the_user_has_set(private_server, monkeypatch):
    before = private_server.status()
    project = call_api(before, "POST", "/api/projects/", {"title": "kept"})["id"]
    assert private_server.stop()
    stopped = private_server.status()
    assert (stopped.running, stopped.pid, private_server.stop()) == (False, None, False)
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "someone.elses.settings")
    monkeypatch.setenv("LABEL_STUDIO_DATABASE_NAME", str(private_server.home / "other.sqlite3"))
    after = private_server.start()
    assert (after.url, after.api_key, after.running) == (before.url, before.api_key, True)
    assert after.pid != before.pid
    assert call_api(after, "GET", f"/api/projects/{project}/")["title"] == "kept"


@pytest.mark.studio
def test_opening_it_to_a_network_warns_and_is_never_done_unasked(private_server, monkeypatch):
    before, progress = private_server.status(), Notes()
    # It is refused here because the server runs, so nothing ever listens off loopback.
    with pytest.raises(PartialabError, match=r"before moving it to 0\.0\.0\.0"):
        private_server.start(host="0.0.0.0", progress=progress)
    assert ["opens Label Studio to the network" in note for note in progress.notes] == [True]
    private_server.stop()
    try:
        moved = private_server.start(host="127.0.0.2")
        assert listening(private_server) == {moved.url} == {before.url.replace(".1:", ".2:")}
        assert call_api(moved, "GET", "/api/current-user/whoami")["email"] == before.email
    finally:
        private_server.stop()
        state = private_server.home / "server.json"
        state.write_text(state.read_text().replace("127.0.0.2", "0.0.0.0"))
        launch = PrivateServer._launch

        def on_loopback_only(self, python, state):
            assert state.host == "127.0.0.1"
            return launch(self, python, state)

        monkeypatch.setattr(PrivateServer, "_launch", on_loopback_only)
        private_server.start(progress=progress)
    assert listening(private_server) == {before.url}
    assert "now starts on loopback" in progress.notes[-1]


def test_no_private_server_is_set_up_for_an_account_on_another(cli, monkeypatch):
    monkeypatch.setenv("LABEL_STUDIO_URL", f"http://127.0.0.1:{free_port()}")
    assert "Organization page" in cli("studio", "add-user", "annotator-1@example.org", status=1)


def test_a_host_or_an_email_that_cannot_be_right_is_wrong_usage(cli):
    assert "Invalid IPv4 address" in cli("studio", "start", "--host", "my laptop", status=2)
    assert "Invalid e-mail address" in cli("studio", "add-user", "annotator-1", status=2)


def test_the_home_is_private_where_chmod_does_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "chmod", lambda path, mode: None)  # as on Windows
    with socket.create_server(("127.0.0.1", 0)) as busy, pytest.raises(PartialabError):
        PrivateServer(tmp_path / "home").start(port=busy.getsockname()[1])
    assert (tmp_path / "home").stat().st_mode & 0o777 == 0o700


def test_the_state_is_locked_while_it_is_read_or_replaced(tmp_path, monkeypatch):
    """Windows refuses to do both at once, and the server's process would be lost track of."""
    (tmp_path / "server.json").write_text('{"port": 1, "api_key": "old"}')

    def only_when_locked(method):
        def checked(*arguments):
            with pytest.raises(Timeout), FileLock(tmp_path / "server.json.lock", timeout=0):
                pass
            return method(*arguments)

        return checked

    for name in ("read_text", "replace"):
        monkeypatch.setattr(Path, name, only_when_locked(getattr(Path, name)))
    assert PrivateServer(tmp_path).status().api_key == "old"
    PrivateServer(tmp_path).save_key("new")
    assert PrivateServer(tmp_path).status().api_key == "new"


def test_a_server_that_an_administrator_started_is_not_lost_track_of(tmp_path, monkeypatch):
    def refuse(process):
        raise psutil.AccessDenied(process.pid)

    for name in ("terminate", "kill"):
        monkeypatch.setattr(psutil.Process, name, refuse)
    own = psutil.Process()
    state = {"port": 1, "pid": own.pid, "created": own.create_time()}
    (tmp_path / "server.json").write_text(json.dumps(state))
    with pytest.raises(PartialabError, match="as administrator"):
        PrivateServer(tmp_path).stop()
    assert PrivateServer(tmp_path).status().running
