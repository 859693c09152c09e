"""A browser, and an annotator in it on the private server and on a plain Label Studio."""

import shutil

import pytest

from partialab.studio import extension
from partialab.studio.addresses import free_port
from partialab.studio.server import _SETTINGS, PrivateServer
from tests.studio.sitting import Sitting
from tests.studio_browser import browser_of, firefox, logged_in


@pytest.fixture(scope="session")
def plain_server(private_server, tmp_path_factory):
    """Label Studio with its own settings module, as on a user's own server."""
    server = PrivateServer(tmp_path_factory.mktemp("plain"))
    # A copy of the database saves a minute of migrations.
    private_server.stop()
    shutil.copytree(private_server.home, server.home, dirs_exist_ok=True)
    private_server.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(extension, "SETTINGS_MODULE", "label_studio.core.settings.label_studio")
        # As its user must, to connect an ML backend that runs on the same computer.
        for name in ("ML_BLOCK_LOCAL_IP", "SSRF_PROTECTION_ENABLED"):
            patch.setitem(_SETTINGS, name, "false")
        info = server.start(port=free_port())
    yield info
    server.stop()


@pytest.fixture(scope="module")
def browser(request):
    if request.param == "firefox" and not firefox():
        pytest.skip("Firefox is not installed")
    with browser_of(request.param) as opened:
        yield opened, {}


@pytest.fixture(params=["private", "plain"])
def sitting(request, browser, studio_server, plain_server, tmp_path):
    server = studio_server if request.param == "private" else plain_server
    opened, people = browser
    if server.url not in people:
        people[server.url] = logged_in(opened, server.url, server.email, server.password)
    sitting = Sitting(people[server.url], server, tmp_path / "reviews")
    sitting.scripted, errors = request.param == "private", []
    sitting.person.page.on("pageerror", note := lambda error: errors.append(error))
    yield sitting
    sitting.person.page.remove_listener("pageerror", note)
    # partialab's script is in the page itself. Label Studio has errors of its own.
    assert not [e for e in errors if "/data?" in (e.stack or "") and "Report-Only" not in str(e)]
