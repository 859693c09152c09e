"""The files that add partialab's script to the private server's pages.

Label Studio is not changed. It is given a Django settings module that imports its own, and puts
one template before its own.
"""

from importlib.resources import files
from pathlib import Path

SETTINGS_MODULE = "partialab_settings"

_SETTINGS = """\
from pathlib import Path

# The second module reads the first one's values back through Django while it is being imported.
from core.settings.base import *
from label_studio.core.settings.label_studio import *

TEMPLATES[0]["DIRS"].insert(0, str(Path(__file__).parent))
"""
_PAGE = """\
{% extends "base.html" %}
{% block bottomjs %}{{ block.super }}
<script nonce="{{ request.csp_nonce }}">{% verbatim %}
SCRIPT
{% endverbatim %}</script>
{% endblock %}
"""


def write(folder: Path) -> None:
    """Write the files. The server then does not depend on where partialab is installed."""
    folder.mkdir(exist_ok=True)
    for name, text in _contents().items():
        (folder / name).write_text(text, "utf-8")


def is_current(folder: Path) -> bool:
    """Whether ``folder`` holds the files of this release."""
    return all(
        (folder / name).is_file() and (folder / name).read_text("utf-8") == text
        for name, text in _contents().items()
    )


def _contents() -> dict[str, str]:
    script = files("partialab.screens").joinpath("editor.js").read_text("utf-8")
    return {f"{SETTINGS_MODULE}.py": _SETTINGS, "base.html": _PAGE.replace("SCRIPT", script)}
