"""Installing Label Studio with uv, in a virtual environment that is separate from the user's.

uv does not read pip's settings, so the user's indexes, proxy and certificates are passed on to it.
"""

import ast
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.request import getproxies_environment

import certifi
import platformdirs
import uv
from filelock import FileLock

from partialab.errors import PartialabError
from partialab.progress import SILENT, Progress
from partialab.studio.network import BUNDLE_VARIABLES, proxy_url

VERSION = "1.23.2"
REQUIREMENT = f"label-studio=={VERSION}"

# This file is empty during an install, and holds the requirement afterwards. A folder without it
# was not created by partialab, and is never cleared.
_STAMP = "partialab-installed.txt"
_UV_SOURCES = ("DEFAULT_INDEX", "INDEX", "INDEX_URL", "EXTRA_INDEX_URL", "FIND_LINKS")


def default_folder() -> Path:
    """Where the environment lives: ``PARTIALAB_STUDIO_ENV``, or else the user's cache."""
    if chosen := os.environ.get("PARTIALAB_STUDIO_ENV"):
        return Path(chosen).expanduser().absolute()
    return platformdirs.user_cache_path("partialab", appauthor=False) / f"label-studio-{VERSION}"


def install(folder: Path, *, progress: Progress = SILENT) -> Path:
    """Build the environment in ``folder`` unless it is complete, and return its interpreter."""
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    stamp = folder / _STAMP
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f"{folder.name}.lock")):
        if stamp.exists() and stamp.read_text("utf-8") == REQUIREMENT and python.exists():
            return python
        if not stamp.exists() and any(folder.iterdir()):
            raise PartialabError(
                f"{folder} contains files that partialab did not put there. "
                "Set PARTIALAB_STUDIO_ENV to a new or empty folder."
            )
        progress.note(
            f"Downloading Label Studio {VERSION} and the packages it needs "
            f"(about 1 GB on disk) into {folder}. This happens once."
        )
        stamp.write_text("", "utf-8")
        _clear(folder)
        with progress.task("Installing Label Studio"):
            _build(folder, python)
        stamp.write_text(REQUIREMENT, "utf-8")
    return python


def _clear(folder: Path) -> None:
    """Remove what an interrupted install left. The stamp stays, so the folder is still ours."""
    for entry in folder.iterdir():
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        elif entry.name != _STAMP:
            entry.unlink()


def _build(folder: Path, python: Path) -> None:
    flags, variables = _uv_settings(folder)
    log = folder / "install.log"
    for arguments in (
        ["venv", "--allow-existing", "--python", sys.executable, str(folder)],
        ["pip", "install", "--python", str(python), *flags, REQUIREMENT],
    ):
        # Run in the environment, so that the settings of the user's own project do not apply.
        done = subprocess.run(
            [uv.find_uv_bin(), *arguments],
            cwd=folder,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            check=False,
        )
        # uv hides the password in a URL, but only if it can parse that URL.
        log.write_bytes(re.sub(rb"://\S*@", b"://****@", done.stdout))
        if done.returncode:
            raise PartialabError(
                f"Could not install {REQUIREMENT}; see {log}. Check your network, and "
                "the index, proxy and certificates in `pip config list`, which UV_* variables "
                "override. Or set LABEL_STUDIO_URL and LABEL_STUDIO_API_KEY to use another server."
            )


def _uv_settings(folder: Path) -> tuple[list[str], dict[str, str]]:
    """The flags and environment with which ``uv pip install`` fetches packages as pip would.

    A variable that the user set for uv wins. URLs may contain passwords, so they are only
    passed in variables. A CA bundle may be written to ``folder``.
    """
    pip, flags = _pip_settings(), []
    variables = {
        "UV_SYSTEM_CERTS": "true",
        "SSL_CERT_FILE": _bundle(pip, folder),
        "UV_INSECURE_HOST": pip.get("trusted-host", ""),
    }
    if not any(os.environ.get(f"UV_{name}") for name in _UV_SOURCES):
        variables |= _sources(pip)
        if pip.get("no-index", "").lower() in ("1", "true", "yes", "on"):
            flags.append("--no-index")
    proxies = getproxies_environment()
    for scheme in ("http", "https"):
        if proxy := pip.get("proxy") or proxies.get(scheme) or proxies.get("all"):
            variables[f"{scheme.upper()}_PROXY"] = proxy_url(proxy)
    own = {name: value for name, value in os.environ.items() if name.startswith("UV_")}
    return flags, {**os.environ, **{k: v for k, v in variables.items() if v}, **own}


def _sources(pip: dict[str, str]) -> dict[str, str]:
    places = pip.get("find-links", "").split()
    # pip ignores a missing folder, but uv would fail on it.
    folders = filter(Path.exists, (Path(place).expanduser().absolute() for place in places))
    return {
        "UV_DEFAULT_INDEX": pip.get("index-url", ""),
        "UV_INDEX": pip.get("extra-index-url", ""),
        # Like pip, look in every index, as the first may only have other versions of a package.
        "UV_INDEX_STRATEGY": "unsafe-best-match" if pip.get("extra-index-url") else "",
        "UV_FIND_LINKS": ",".join([*map(str, folders), *(p for p in places if "://" in p)]),
    }


def _bundle(pip: dict[str, str], folder: Path) -> str:
    """Join the public CAs and the user's bundles, since uv trusts only the file it is given."""
    names = [pip.get("cert", ""), *(os.environ.get(name, "") for name in BUNDLE_VARIABLES)]
    files = [path for name in dict.fromkeys(names) if (path := Path(name).expanduser()).is_file()]
    if not files:
        return ""
    bundle = folder / "authorities.pem"
    bundle.write_bytes(b"\n".join(path.read_bytes() for path in [Path(certifi.where()), *files]))
    return str(bundle)


def _pip_settings() -> dict[str, str]:
    """The settings that ``pip install`` would use. They are empty if pip is not installed."""
    listed = subprocess.run(
        [sys.executable, "-P", "-m", "pip", "config", "list"],
        # pip prints this list through its log, which the user may have silenced or sent to a file.
        env={**os.environ, "PIP_QUIET": "0", "PIP_LOG": os.devnull, "PYTHONIOENCODING": "utf-8"},
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    lines = [line.partition("=") for line in listed.stdout.splitlines()]
    return {
        key.removeprefix(section): ast.literal_eval(value).replace("\n", " ").strip()
        for section in ("global.", "install.", ":env:.")
        for key, _, value in lines
        if key.startswith(section)
    }
