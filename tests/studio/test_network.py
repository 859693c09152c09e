"""Proxies, private authorities, silence and rate limits, all on loopback."""

import os
import shutil
import socket
import ssl
import subprocess
import sys
import time
import venv
import zipfile
from types import SimpleNamespace

import certifi
import httpx
import pytest

from partialab.errors import PartialabError
from partialab.studio import installation
from partialab.studio.addresses import free_port
from partialab.studio.client import Studio
from partialab.studio.network import proxy_for
from tests.studio_gateway import Handler, serving

KEY = "0123456789abcdef" * 2
ELSEWHERE = "http://studio.invalid"  # only ever asked of a proxy on loopback


@pytest.fixture(autouse=True)
def _no_settings(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.upper().endswith(("_PROXY", "_CA_BUNDLE")) or name.startswith(("PIP", "UV", "SSL")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("UV_NO_CONFIG", "1")
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    """A private authority's ``file``, and the ``tls`` of a server that it vouches for."""
    folder = tmp_path_factory.mktemp("authority")
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    for options in (
        "-subj /CN=authority -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign",
        "-subj /CN=server -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key "
        "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ):
        subprocess.run(f"{new} {options}".split(), cwd=folder, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "cert.pem", folder / "key.pem")
    return SimpleNamespace(file=str(folder / "ca.pem"), tls=tls)


class Socks(Handler):
    """A SOCKS5 proxy that then plays the host that it was asked for by name."""

    def handle(self):
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\5\0")
        self.rfile.read(self.rfile.read(5)[4] + 2)
        self.wfile.write(b"\5\0\0\1" + bytes(6))
        super().handle()


def no_projects(request):
    return httpx.Response(200, json={"results": [], "count": 0})


@pytest.mark.parametrize("scheme", ["socks://", "socks5://", "socks5h://", "http://", ""])
def test_a_proxy_is_used_whatever_no_proxy_holds(monkeypatch, scheme):
    monkeypatch.setenv("NO_PROXY", "[::1], [fd00::1]:8080,fd00::/8,10.0.0.0/8,a:80 b:90,<local>")
    with serving(no_projects, handler=Socks if "socks" in scheme else Handler) as proxy:
        monkeypatch.setenv("ALL_PROXY", f"{scheme}127.0.0.1:{proxy.server_port}/")
        assert Studio(ELSEWHERE, KEY).projects() == []


@pytest.mark.parametrize(
    ("url", "no_proxy"),
    [
        ("http://127.0.0.2:8080", ""),
        ("http://localhost:8080", ""),
        ("http://[::1]:8080", ""),
        ("http://192.0.2.7", "a, 192.0.2.0/24"),
        ("http://192.0.2.7:8080", "192.0.2.7:8080"),
        ("http://[2001:db8::1]", "2001:db8::/32"),
        ("http://[2001:db8::1]:8080", "[2001:db8::1]"),
        ("https://labels.studio.invalid", "a , .studio.invalid"),
        ("https://labels.studio.invalid", "a *.studio.invalid"),
        ("https://studio.invalid:8443", "https://studio.invalid:8443"),
        ("https://studio.invalid", "a,https://studio.invalid"),
        (ELSEWHERE, "a,*"),
    ],
)
def test_loopback_and_no_proxy_avoid_the_proxy(monkeypatch, url, no_proxy):
    monkeypatch.setenv("ALL_PROXY", "socks://127.0.0.1:1080")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert proxy_for(httpx.URL(url)) is None
    assert bool(proxy_for(httpx.URL("http://other.invalid"))) == (no_proxy != "a,*")


@pytest.mark.parametrize(("scheme", "cause"), [("socks4", "ALL_PROXY"), ("http", "the proxy 127")])
def test_a_proxy_that_fails_is_named_without_its_password(monkeypatch, scheme, cause):
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://ann:hunter2@127.0.0.1:{free_port()}")
    with pytest.raises(PartialabError, match=cause) as caught:
        Studio(ELSEWHERE, KEY).projects()
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_a_private_authority_is_trusted_once_it_is_named(monkeypatch, authority, variable):
    with serving(no_projects, tls=authority.tls) as server:
        with pytest.raises(PartialabError, match=r"not trusted.*SSL_CERT_FILE"):
            Studio(server.url, KEY).projects()
        monkeypatch.setenv(variable, authority.file + ".missing")
        with pytest.raises(PartialabError, match=f"{variable} points to"):
            Studio(server.url, KEY).projects()
        monkeypatch.setenv(variable, authority.file)
        assert Studio(server.url, KEY).projects() == []


def test_a_folder_of_authorities_is_trusted(monkeypatch, authority, tmp_path):
    shutil.copy(authority.file, tmp_path)
    subprocess.run(["openssl", "rehash", tmp_path], check=True)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path))
    with serving(no_projects, tls=authority.tls) as server:
        assert Studio(server.url, KEY).projects() == []


def test_only_a_server_that_has_answered_is_waited_for_long(monkeypatch):
    send, limits = httpx.HTTPTransport.handle_request, []

    def hurried(self, request):
        limits.append(request.extensions["timeout"])
        if request.url.port == silent.getsockname()[1]:
            request.extensions["timeout"] = httpx.Timeout(0.1).as_dict()
        return send(self, request)

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", hurried)
    with socket.create_server(("127.0.0.1", 0)) as silent, serving(no_projects) as server:
        with pytest.raises(PartialabError, match="did not answer in time"):
            Studio(f"http://127.0.0.1:{silent.getsockname()[1]}", KEY).projects()
        studio = Studio(server.url, KEY)
        assert studio.projects() == studio.projects() == []
    assert [(each["connect"], each["read"]) for each in limits] == [(10, 20), (10, 20), (10, 180)]


@pytest.fixture
def waits(monkeypatch):
    monkeypatch.setattr(time, "sleep", (seconds := []).append)
    return seconds


def test_a_rate_limit_is_waited_out_by_the_servers_clock(waits):
    dated = {
        "date": "Mon, 01 Jan 2001 00:00:00 GMT",
        "retry-after": "Mon, 01 Jan 2001 00:01:00 GMT",
    }
    replies = (httpx.Response(429, headers=h) for h in ({"retry-after": "7"}, dated, {}))
    with serving(lambda request: next(replies, no_projects(request))) as server:
        assert Studio(server.url, KEY).projects() == []
    assert waits == [7, pytest.approx(60, abs=20), 4]


@pytest.mark.parametrize(("seconds", "waited"), [(3600, []), (5, [5] * 6)])
def test_a_rate_limit_that_does_not_end_is_reported(waits, seconds, waited):
    with (
        serving(lambda _: httpx.Response(429, headers={"retry-after": str(seconds)})) as server,
        pytest.raises(PartialabError, match=f"Try again in {seconds} s") as caught,
    ):
        Studio(server.url, KEY).projects()
    assert (waits, caught.value.transient) == (waited, True)


@pytest.fixture
def index(tmp_path, monkeypatch):
    """An index of one empty wheel, which stands in for Label Studio and is in ``wheels`` too."""
    monkeypatch.setattr(installation, "REQUIREMENT", "stand-in==1")
    (wheel := tmp_path / "wheels" / "stand_in-1-py3-none-any.whl").parent.mkdir()
    with zipfile.ZipFile(wheel, "w") as archive:
        metadata = "Metadata-Version: 2.1\nName: stand-in\nVersion: 1\n"
        archive.writestr("stand_in-1.dist-info/METADATA", metadata)
        archive.writestr("stand_in-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        archive.writestr("stand_in-1.dist-info/RECORD", "")

    def answer(request):
        if request.url.path == "/simple/stand-in/":
            return httpx.Response(200, html=f'<a href="/{wheel.name}">{wheel.name}</a>')
        if request.url.path == f"/{wheel.name}":
            return httpx.Response(200, content=wheel.read_bytes())
        return httpx.Response(404)

    return answer


def install_with(settings, tmp_path, monkeypatch):
    """Install with these variables, and with the lower-case ones in pip's file."""
    lines = [f"{name} = {value}" for name, value in settings.items() if name.islower()]
    # pip reads the system's own file as well.
    blanks = [f"{name} =" for name in ("extra-index-url", "find-links", "proxy", "cert")]
    text = "\n".join(["[install]", *lines, "[global]", "quiet = 1", *blanks])
    (tmp_path / "pip.conf").write_text(text)
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    for name in filter(str.isupper, settings):
        monkeypatch.setenv(name, settings[name])
    installation.install(tmp_path / "env")
    return [path.name for path in (tmp_path / "env").rglob("*.dist-info")]


@pytest.mark.parametrize(
    "settings",
    [
        "index-url={tls}/simple cert={authority}",
        "index-url={tls}/simple cert={public} SSL_CERT_FILE={authority}",
        "index-url={tls}/simple cert={authority} SSL_CERT_FILE={public}",
        "index-url={tls}/simple trusted-host=127.0.0.1",
        "index-url={plain}/empty PIP_INDEX_URL={tls}/simple REQUESTS_CA_BUNDLE={authority}",
        "index-url={plain}/empty extra-index-url={plain}/empty\n\t{plain}/simple",
        "index-url={plain}/empty find-links={folder}/missing\n\t{folder}/wheels",
        "index-url={closed}/simple no-index=yes find-links={folder}/wheels",
        "index-url=http://index.invalid/simple proxy={plain}",
        "index-url=http://index.invalid/simple ALL_PROXY={socks}",
        "extra-index-url={closed}/simple no-index=yes UV_INDEX_URL={plain}/simple",
    ],
)
@pytest.mark.slow
def test_the_install_follows_pips_settings_unless_uv_has_its_own(
    settings, index, authority, tmp_path, monkeypatch
):
    with (
        serving(index) as plain,
        serving(index, tls=authority.tls) as tls,
        serving(index, handler=Socks) as socks,
    ):
        places = {"plain": plain.url, "tls": tls.url, "socks": socks.url.replace("http", "socks")}
        places |= {"authority": authority.file, "public": certifi.where(), "folder": tmp_path}
        places["closed"] = f"http://127.0.0.1:{free_port()}"
        # Were the settings ignored, this would keep the request for PyPI on loopback.
        monkeypatch.setenv("HTTPS_PROXY", places["closed"])
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        chosen = dict(each.format(**places).split("=") for each in settings.split(" "))
        assert install_with(chosen, tmp_path, monkeypatch) == ["stand_in-1.dist-info"]


def test_the_install_needs_no_pip(index, tmp_path, monkeypatch):
    venv.create(tmp_path / "bare", symlinks=True)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "bare/bin/python"))
    with serving(index) as plain:
        assert install_with({"UV_DEFAULT_INDEX": f"{plain.url}/simple"}, tmp_path, monkeypatch)


@pytest.mark.parametrize("name", ["index-url", "UV_DEFAULT_INDEX"])
def test_an_index_password_reaches_no_message_or_file(name, tmp_path, monkeypatch):
    monkeypatch.setenv("UV_OFFLINE", "1")
    with pytest.raises(PartialabError, match="Could not install") as caught:
        install_with({name: "http://ann:hunter2@127.0.0.1:port/simple"}, tmp_path, monkeypatch)
    log = (tmp_path / "env" / "install.log").read_text("utf-8")
    assert "127.0.0.1:port" in log
    assert "hunter2" not in log + str(caught.value)
