"""Environments that hold only some packages, made in a second by linking to the ones here."""

import sysconfig
import venv
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement


def empty_environment(folder):
    """Make an environment without any package, and return its site-packages folder."""
    venv.create(folder, symlinks=True)
    return Path(sysconfig.get_path("purelib", "venv", {"base": folder}))


def with_dependencies(requirements):
    """The installed packages that pip would install for these requirements, without extras."""
    found, waiting = {}, [(each, "") for each in requirements]
    while waiting:
        line, extra = waiting.pop()
        wanted = Requirement(line)
        if wanted.marker and not wanted.marker.evaluate({"extra": extra}):
            continue
        package = distribution(wanted.name)
        for extra in ("", *wanted.extras):
            if (package.name, extra) not in found:
                found[package.name, extra] = package
                waiting += [(each, extra) for each in package.requires or ()]
    return [package for (_, extra), package in found.items() if not extra]


def link_packages(site, requirements):
    """Link packages and their programs into ``site``.

    Never let pip upgrade or remove one there, as it would follow the links.
    """
    for package in with_dependencies(requirements):
        for name in {file if file.parts[0] == ".." else file.parts[0] for file in package.files}:
            if not (link := site / name).exists():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(package.locate_file(name))
