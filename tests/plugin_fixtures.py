"""Installing a real package for the length of one test."""

import sys
import zipfile

import pytest
from hatchling.builders.wheel import WheelBuilder

from partialab import plugins


@pytest.fixture
def install(tmp_path):
    """Build the package in a folder, and put its wheel's contents on the path."""
    site = tmp_path / "site"
    site.mkdir()
    sys.path.append(str(site))

    def run(folder):
        wheels = str(tmp_path / "wheels")
        (wheel,) = WheelBuilder(str(folder)).build(directory=wheels, versions=["standard"])
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(site)
        plugins.refresh()
        return site

    yield run
    sys.path.remove(str(site))
    for module in site.glob("*.py"):
        sys.modules.pop(module.stem, None)
    plugins.refresh()


@pytest.fixture
def package(install, tmp_path):
    """Write a package of one module with these entry points, and install it."""

    def make(name, code, **groups):
        (folder := tmp_path / name).mkdir()
        (folder / f"{name}.py").write_text(code)
        lines = ["[project]", f'name = "{name}"', 'version = "1.2"']
        for group, entries in groups.items():
            lines += [f'[project.entry-points."partialab.{group}"]']
            lines += [f'{key} = "{name}:{value}"' for key, value in entries.items()]
        lines += ["[tool.hatch.build.targets.wheel]", f'only-include = ["{name}.py"]']
        (folder / "pyproject.toml").write_text("\n".join(lines))
        return install(folder)

    return make
