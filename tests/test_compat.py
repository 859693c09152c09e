"""Old module paths and names lead to the very objects that the package uses."""

import subprocess
import sys
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import pytest

import partialab
from partialab.compat import MOVED_MODULES, MOVED_NAMES

PACKAGE = Path(partialab.__file__).parent


def test_an_old_path_imports_the_module_that_took_its_place():
    for old, new in MOVED_MODULES.items():
        module = import_module(f"partialab.{old}")
        assert module is import_module(f"partialab.{new}")
        assert module.__name__ == module.__spec__.name == f"partialab.{new}"


def test_an_old_name_is_the_object_that_took_its_place():
    for old, new in MOVED_NAMES.items():
        assert resolve_name(f"partialab.{old}") is resolve_name(f"partialab.{new}"), old


def test_no_old_path_hides_a_module_of_today():
    for old in MOVED_MODULES:
        path = PACKAGE.joinpath(*old.split("."))
        assert not path.with_suffix(".py").exists()
        assert not (path / "__init__.py").exists()


def test_unknown_modules_and_names_are_still_errors():
    with pytest.raises(ModuleNotFoundError):
        import_module("partialab.model.nothing")
    with pytest.raises(ImportError, match="cannot import name 'Nothing'"):
        from partialab.model.network import Nothing  # noqa: F401


def test_every_form_of_import_works_and_loads_only_what_it_names():
    script = """
import sys
import partialab.model.shapes
from partialab.store import asking
from partialab.project.options import TrainOptions
import partialab.model.network
assert partialab.model.shapes.word_shapes
assert sys.modules[asking.__name__] is asking
assert vars(sys.modules[TrainOptions.__module__])["TrainOptions"] is TrainOptions
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-W", "error", "-c", script], cwd=PACKAGE.parent, check=True)
