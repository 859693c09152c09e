"""Choosing the address and port that the private server listens on."""

import errno
import ipaddress
import socket

from partialab.errors import PartialabError, UsageError

LOOPBACK = "127.0.0.1"


def free_port() -> int:
    """A loopback port that is not in use."""
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


def checked_host(host: str) -> str:
    """``host`` as an IPv4 address."""
    try:
        return LOOPBACK if host == "localhost" else str(ipaddress.IPv4Address(host))
    except ValueError:
        raise UsageError(
            f"Invalid IPv4 address {host!r}. Use one of this computer's, or 0.0.0.0 for all."
        ) from None


def is_exposed(host: str) -> bool:
    """Whether other computers can reach a server that listens there."""
    return not ipaddress.IPv4Address(host).is_loopback


def reachable(host: str) -> str:
    """The address at which this computer can reach a server that listens on ``host``."""
    return LOOPBACK if ipaddress.IPv4Address(host).is_unspecified else host


def choose_port(host: str, wanted: int | None, preferred: int) -> int:
    """The ``wanted`` port if given, else the ``preferred`` one if it is free, else any."""
    if wanted is None:
        return preferred if _is_free(host, preferred) else free_port()
    if not _is_free(host, wanted):
        raise PartialabError(f"Port {wanted} is in use or not allowed. Choose another --port.")
    return wanted


def _is_free(host: str, port: int) -> bool:
    try:
        socket.create_server((host, port)).close()
    except OSError as error:
        if error.errno == errno.EADDRNOTAVAIL:
            raise PartialabError(f"This computer has no address {host}. Check --host.") from None
        return False
    # Some systems allow that bind even if a program listens on every address. Label Studio also
    # avoids a port that is taken on loopback, whatever its own address.
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((LOOPBACK, port)) != 0
