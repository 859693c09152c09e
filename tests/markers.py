"""Marks each test with the servers that its fixtures start, and shares the tests among workers."""

import os

import pytest

SERVER_FIXTURES = {
    "private_server": "studio",
    "postgres_server": "postgres",
    "cluster": "ray",
    "llama_server": "llama",
    "locked_llama_server": "llama",
}
SLOW_MARKERS = ["studio", "installed", "ray", "llama", "slow"]
_FIRST = pytest.StashKey()


def servers_of(item):
    """The marker of each server that a test needs. Chromium only ever visits Label Studio."""
    names = {SERVER_FIXTURES.get(name) for name in item.fixturenames}
    names |= {marker.name for marker in item.iter_markers()}
    # This fixture asks for its server only as it runs.
    if hasattr(item, "callspec") and item.callspec.params.get("database_url") == "postgresql":
        names.add("postgres")
    return names & set(SERVER_FIXTURES.values())


def pytest_xdist_auto_num_workers():
    """One more than there are cores, because tests also wait for servers and disks."""
    return os.cpu_count() + 1


def pytest_runtest_setup(item):
    """The tests of Label Studio take longest, so the workers that begin with others give way."""
    if "PYTEST_XDIST_WORKER" in os.environ and item.session.stash.setdefault(_FIRST, item) is item:
        os.nice(0 if item.get_closest_marker("studio") else 5)


# Before pytest selects by marker.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        servers = servers_of(item)
        for name in servers:
            item.add_marker(name)
        if servers:
            item.add_marker("server")
        # A worker builds its own fixtures. So one worker runs all the tests of a file, and one
        # runs all that need Label Studio, which takes a minute to start.
        if not item.get_closest_marker("xdist_group"):
            group = "studio" if "studio" in servers else item.nodeid.partition("::")[0]
            item.add_marker(pytest.mark.xdist_group(group))
    # The longest groups go first, so that the workers finish together.
    items.sort(key=lambda item: [not item.get_closest_marker(name) for name in SLOW_MARKERS])


@pytest.fixture(scope="session")
def _occupied_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mark-this-test-as-studio")
    (folder / "occupied").touch()
    return folder


@pytest.fixture(autouse=True)
def _no_server_without_a_marker(request, monkeypatch, _occupied_folder):
    """Fail a test that gets a server in a way that could not be seen at collection."""
    marked = servers_of(request.node)
    if "studio" not in marked:
        # Label Studio refuses to be installed among other files, and so cannot start.
        monkeypatch.setenv("PARTIALAB_STUDIO_ENV", str(_occupied_folder))
    yield
    used = {SERVER_FIXTURES[name] for name in request.fixturenames if name in SERVER_FIXTURES}
    assert used <= marked, f"Mark this test with: {', '.join(used - marked)}"
