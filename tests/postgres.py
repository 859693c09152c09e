"""A real PostgreSQL on loopback. Run as a module, it exits with 1 if none is installed."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

TOOLS = Path(__file__).resolve().parent.parent / ".tools"


def programs():
    """The folder of initdb and pg_ctl: on PATH, where Debian has it, or from .ci/tools."""
    found = [Path(path).resolve() for path in [shutil.which("initdb")] if path]
    for root in (Path("/"), TOOLS / "debian"):
        found += sorted(root.glob("usr/lib/postgresql/*/bin/initdb"), reverse=True)
    found += TOOLS.glob("conda/bin/initdb")
    return found[0].parent if found else None


@contextmanager
def running():
    """The URL, less a database's name, of a new server that is stopped and deleted afterwards."""
    folder = programs()
    # PostgreSQL will not run as root.
    user = {"user": "nobody"} if hasattr(os, "geteuid") and os.geteuid() == 0 else {}
    libraries = os.pathsep.join(map(str, TOOLS.glob("debian/usr/lib/*-linux-*")))
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
    environment |= {"LD_LIBRARY_PATH": libraries} if libraries else {}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="partialab-postgres-") as home:
        if user:
            shutil.chown(home, **user)

        def call(program, *words):
            command = [folder / program, "-D", "data", *words]
            run = subprocess.run(command, cwd=home, env=environment, capture_output=True, **user)
            log = Path(home, "log")
            assert not run.returncode, (run.stderr, log.is_file() and log.read_text())

        call("initdb", "--no-sync", "--no-locale", "-E", "UTF8", "-A", "trust", "-U", "partialab")
        settings = f"-h 127.0.0.1 -p {port} -c unix_socket_directories= -c fsync=off"
        try:
            call("pg_ctl", "-w", "-t", "300", "-l", "log", "-o", settings, "start")
            yield f"postgresql+psycopg://partialab@127.0.0.1:{port}/"
        finally:
            if Path(home, "data", "postmaster.pid").is_file():
                call("pg_ctl", "-w", "-m", "immediate", "stop")


if __name__ == "__main__":
    sys.exit(programs() is None)
