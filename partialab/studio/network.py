"""The proxy and the CA certificates to use for a connection."""

import os
import re
import ssl
from contextlib import suppress
from fnmatch import fnmatch
from ipaddress import ip_address, ip_network
from pathlib import Path
from urllib.request import getproxies, proxy_bypass

import certifi
import httpx
import truststore

from partialab.errors import StudioError

BUNDLE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


def proxy_url(setting: str) -> str:
    """A proxy's URL for httpx and uv. GNOME writes ``socks://``, which neither accepts."""
    return re.sub("^socks://", "socks5h://", setting) if "://" in setting else f"http://{setting}"


def proxy_for(address: httpx.URL) -> httpx.Proxy | None:
    """The system's proxy for ``address``, if any. Loopback never uses one.

    httpx can choose a proxy too, but it ignores wildcards and address ranges in ``NO_PROXY``,
    and fails on any setting that it cannot parse, even an unused one.
    """
    proxies = getproxies()
    kind = address.scheme if address.scheme in proxies else "all"
    if kind not in proxies or _is_exempt(address, proxies.get("no", "")):
        return None
    with suppress(ValueError, httpx.InvalidURL):  # their text may contain the proxy's password
        return httpx.Proxy(proxy_url(proxies[kind]))
    raise StudioError(
        f"The proxy in {kind.upper()}_PROXY cannot be used. Write it as http://HOST:PORT or "
        f"socks5://HOST:PORT, or add {address.host} to NO_PROXY."
    )


def ssl_context() -> ssl.SSLContext:
    """A context that trusts the public CAs, the system's, and those in the user's bundles."""
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(certifi.where())
    for name in filter(os.environ.get, BUNDLE_VARIABLES):
        try:
            kind = "capath" if Path(os.environ[name]).is_dir() else "cafile"
            context.load_verify_locations(**{kind: os.environ[name]})
        except OSError as error:
            raise StudioError(
                f"{name} points to {os.environ[name]}, which cannot be read ({error.strerror}). "
                "Set it to a file of PEM certificates, or unset it."
            ) from None
    return context


def _is_exempt(address: httpx.URL, no_proxy: str) -> bool:
    # urllib matches domains and ports, but not wildcards or address ranges.
    entries = no_proxy.replace(f"{address.scheme}://", "").replace(",", " ").split()
    for entry in ("localhost", "127.0.0.0/8", "::1", *entries):
        with suppress(ValueError):
            named = any(fnmatch(each, entry) for each in (address.host, address.netloc.decode()))
            if named or ip_address(address.host) in ip_network(entry, False):
                return True
    return bool(proxy_bypass(address.netloc.decode()))
