"""Starting and stopping the private Label Studio server, which all of a user's projects share."""

import json
import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import platformdirs
import psutil
from filelock import FileLock

from partialab.errors import PartialabError, UsageError
from partialab.progress import SILENT, Progress
from partialab.studio import extension
from partialab.studio.addresses import LOOPBACK, checked_host, choose_port, is_exposed, reachable

_DEFAULT_PORT = 8080
_START_SECONDS = 600  # a first start builds the database: a minute, or several on a busy machine
_STOP_SECONDS = 15

# Label Studio reads hundreds of variables, also under bare names such as HOST and DEBUG, so it
# inherits only what an interpreter needs to run.
_INHERITED = frozenset(
    {"PATH", "HOME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR", "LD_LIBRARY_PATH"}
    | {"SYSTEMROOT", "WINDIR", "COMSPEC", "TEMP", "TMP", "USERPROFILE", "APPDATA", "LOCALAPPDATA"}
)
_SETTINGS = {
    "COLLECT_ANALYTICS": "false",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
    "LATEST_VERSION_CHECK": "false",
    "FEATURE_FLAGS_OFFLINE": "true",
    "DISABLE_SIGNUP_WITHOUT_LINK": "true",
    "LOG_LEVEL": "WARNING",
    # How long an opened task is locked for other annotators, in seconds (a day by default).
    "TASK_LOCK_TTL": "600",
}


@dataclass(frozen=True)
class ServerInfo:
    """The private server's address and credentials. ``pid`` is only set while it is running."""

    url: str
    api_key: str = field(repr=False)
    email: str
    password: str = field(repr=False)
    running: bool
    pid: int | None
    network_url: str | None = None
    """The address for colleagues, if the server is open to the network."""


@dataclass(frozen=True)
class _State:
    """What ``server.json`` stores. The server only reads the credentials on its first start."""

    port: int
    email: str = "annotator@example.com"
    password: str = field(default_factory=lambda: secrets.token_hex(10), repr=False)
    api_key: str = field(default_factory=lambda: secrets.token_hex(20), repr=False)
    pid: int | None = None
    created: float = 0.0
    host: str = LOOPBACK

    @property
    def url(self) -> str:
        return f"http://{reachable(self.host)}:{self.port}"

    def process(self) -> psutil.Process | None:
        """The server's process, if it is running. A reused pid has a different creation time."""
        if self.pid is None:
            return None
        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            # The time is derived from the boot time, which shifts when the clock is set.
            same = abs(process.create_time() - self.created) < 2
            if same and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None

    def info(self) -> ServerInfo:
        running = self.process() is not None
        pid = self.pid if running else None
        name = socket.gethostname() if self.host != reachable(self.host) else self.host
        shared = f"http://{name}:{self.port}" if running and is_exposed(self.host) else None
        return ServerInfo(self.url, self.api_key, self.email, self.password, running, pid, shared)


class PrivateServer:
    """Installs, starts and stops the server whose data, credentials and log are in ``home``.

    ``home`` defaults to ``PARTIALAB_STUDIO_HOME``, or else to the user's data folder.
    """

    def __init__(self, home: Path | None = None) -> None:
        default = platformdirs.user_data_path("partialab", appauthor=False) / "studio"
        chosen = home or os.environ.get("PARTIALAB_STUDIO_HOME") or default
        self.home = Path(chosen).expanduser().absolute()
        self.log = self.home / "server.log"
        self._state_file = self.home / "server.json"
        self._extension = self.home / "extension"

    def start(
        self, *, port: int | None = None, host: str | None = None, progress: Progress = SILENT
    ) -> ServerInfo:
        """Start the server unless it is running, and wait for it. It outlives this process.

        ``host`` is the address to listen on. It is never remembered for the next start.
        """
        host = None if host is None else checked_host(host)
        if host and is_exposed(host):
            progress.warn(
                f"--host {host} opens Label Studio to the network, over plain HTTP. Passwords and "
                "text can be intercepted, and every account can read, change and delete every "
                "project. Use it only on a network that you trust; otherwise use an SSH tunnel."
            )
        if port is not None and not 0 < port < 65536:
            raise UsageError(f"Invalid port {port}. Give a number from 1 to 65535.")
        try:
            # On Windows, only this mode at creation restricts access. chmod does not.
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.home.chmod(0o700)
            with self._lock():
                return self._start(port, host, progress)
        except OSError as error:
            raise PartialabError(
                f"Could not set up Label Studio: {error}. "
                "PARTIALAB_STUDIO_HOME and PARTIALAB_STUDIO_ENV choose its folders."
            ) from error

    def stop(self) -> bool:
        """Stop the server. Returns False if it was not running."""
        if not self._state_file.exists():
            return False
        with self._lock():
            state = self._load()
            process = state.process() if state else None
            if state is None or process is None:
                return False
            _terminate(process)
            self._save(replace(state, pid=None))
            return True

    def status(self) -> ServerInfo | None:
        """The server as it is now, or None if it was never set up."""
        state = self._load()
        return state.info() if state else None

    def save_key(self, api_key: str) -> None:
        """Store the owner's token, after it was reset on the server."""
        with self._lock():
            if state := self._load():
                self._save(replace(state, api_key=api_key))

    def _start(self, port: int | None, host: str | None, progress: Progress) -> ServerInfo:
        from partialab.studio import installation  # it imports httpx, which `status` does not need

        state = self._load()
        if state is None or state.process() is None:
            if host is None and state and is_exposed(state.host):
                progress.warn(
                    "Label Studio was last open to the network, and now starts on loopback. To "
                    f"open it again, stop it and run `partialab studio start --host {state.host}`."
                )
            host = host or LOOPBACK
            port = choose_port(host, port, state.port if state else _DEFAULT_PORT)
            python = installation.install(installation.default_folder(), progress=progress)
            if state is None:
                progress.note("Starting Label Studio. Its first start takes about a minute.")
            state = self._launch(python, replace(state or _State(port), port=port, host=host))
        elif port not in (None, state.port) or host not in (None, state.host):
            raise PartialabError(
                f"Label Studio is already running on {state.host}:{state.port}. Run `partialab "
                f"studio stop` before moving it to {host or state.host}:{port or state.port}."
            )
        elif not extension.is_current(self._extension):
            progress.warn(
                "Label Studio was started by another release of partialab. For this release's "
                "keys and checks, run `partialab studio stop` while nobody is annotating."
            )
        if not _ready(state):
            with progress.task("Starting Label Studio"):
                self._wait(state)
        return state.info()

    def _launch(self, python: Path, state: _State) -> _State:
        self._save(replace(state, pid=None))  # before the server can store the secrets
        extension.write(self._extension)
        variables = {
            **{name: value for name, value in os.environ.items() if name.upper() in _INHERITED},
            **_SETTINGS,
            "DJANGO_SETTINGS_MODULE": extension.SETTINGS_MODULE,
            "LABEL_STUDIO_BASE_DATA_DIR": str(self.home / "data"),
            "LABEL_STUDIO_USERNAME": state.email,
            "LABEL_STUDIO_PASSWORD": state.password,
            "LABEL_STUDIO_USER_TOKEN": state.api_key,
        }
        # Without -I, Python finds the settings module in the working folder.
        command = [str(python), "-Esu", "-X", "utf8", "-m", "label_studio.server", "start"]
        command += ["--no-browser", "--enable-legacy-api-token"]
        command += ["--internal-host", state.host, "--port", str(state.port)]
        flags = 0
        if sys.platform == "win32":
            flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        with self.log.open("wb") as log:
            child = subprocess.Popen(
                command,
                cwd=self._extension,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                creationflags=flags,
            )
        # The server outlives this object, which would otherwise warn when garbage-collected.
        child.returncode = 0
        with suppress(psutil.NoSuchProcess):
            state = replace(state, pid=child.pid, created=psutil.Process(child.pid).create_time())
        self._save(state)
        return state

    def _wait(self, state: _State) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not _ready(state):
            process = state.process()
            if process is None:
                cause = "stopped while starting"
            elif (ports := _listening_ports(process)) and state.port not in ports:
                # Label Studio silently moves to the next free port.
                cause = f"lost port {state.port} to another program while starting"
            elif time.monotonic() > deadline:
                cause = f"did not answer within {_START_SECONDS // 60} minutes"
            else:
                time.sleep(0.5)
                continue
            if process is not None:
                _terminate(process)
            raise PartialabError(f"Label Studio {cause}. See its log, {self.log}.")

    def _lock(self) -> FileLock:
        return FileLock(self.home / "server.lock")

    def _state_lock(self) -> FileLock:
        # Windows cannot replace a file that is being read, and `_lock` is held for a whole start.
        return FileLock(self.home / "server.json.lock")

    def _load(self) -> _State | None:
        try:
            if not self._state_file.exists():
                return None
            with self._state_lock():
                return _State(**json.loads(self._state_file.read_text("utf-8")))
        except (OSError, ValueError, TypeError):
            raise PartialabError(
                f"Could not read {self._state_file}, which holds the private Label Studio's "
                "password. Restore it, or set PARTIALAB_STUDIO_HOME to a new folder."
            ) from None

    def _save(self, state: _State) -> None:
        draft = self._state_file.with_suffix(".tmp")
        draft.touch(mode=0o600)
        draft.write_text(json.dumps(asdict(state), indent=2), "utf-8")
        with self._state_lock():
            draft.replace(self._state_file)


def _ready(state: _State) -> bool:
    """Whether our own process, and not some other server, answers on the port."""
    import httpx

    process = state.process()
    if process is None or state.port not in _listening_ports(process):
        return False
    try:
        return httpx.get(f"{state.url}/health", timeout=10, trust_env=False).is_success
    except httpx.HTTPError:
        return False


def _with_children(process: psutil.Process) -> list[psutil.Process]:
    # On Windows a virtual environment's interpreter runs the real one as its child.
    with suppress(psutil.Error):
        return [process, *process.children(recursive=True)]
    return []


def _listening_ports(process: psutil.Process) -> set[int]:
    """The ports that a process or its children listen on."""
    ports: set[int] = set()
    for each in _with_children(process):
        with suppress(psutil.Error):
            sockets = each.net_connections("tcp")
            ports.update(s.laddr.port for s in sockets if s.status == psutil.CONN_LISTEN)
    return ports


def _terminate(process: psutil.Process) -> None:
    """Ask a process and its children to stop, and kill those that do not."""
    alive = _with_children(process)
    for signal in (psutil.Process.terminate, psutil.Process.kill):
        for each in alive:
            try:
                signal(each)
            except psutil.NoSuchProcess:
                continue
            except psutil.AccessDenied:
                raise PartialabError(
                    f"You are not allowed to stop process {each.pid}. If it was started as "
                    "administrator, run this command as administrator too."
                ) from None
        deadline = time.monotonic() + _STOP_SECONDS
        while alive and time.monotonic() < deadline:
            alive = [m for m in psutil.wait_procs(alive, timeout=0.2)[1] if not _is_dead(m)]


def _is_dead(process: psutil.Process) -> bool:
    # In a container without an init process, an orphan that has exited is never reaped.
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True
