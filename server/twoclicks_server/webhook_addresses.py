"""Where a webhook may point. Private networks are allowed, as only the server's admin sets one."""

import re
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx

from twoclicks_core.errors import InputError

_METADATA_SERVICES = {
    ip_address(address)
    # Those that are not link-local: Alibaba's, Azure's, Oracle's, and Amazon's and Google's on IPv6.
    for address in ("100.100.100.200", "168.63.129.16", "192.0.0.192", "fd00:ec2::254", "fd20:ce::254")
}
_NAT64 = ip_network("64:ff9b::/96")


def check_url(text: str) -> None:
    """What needs no look-up. A name's addresses are checked before each delivery."""
    try:
        url = httpx.URL(text)
        has_host = url.host and re.fullmatch(rb"[\w.:-]+", url.raw_host)
        is_whole = has_host and (url.port is None or 0 < url.port < 2**16)
    except httpx.InvalidURL, ValueError:
        is_whole = False
    if not is_whole or url.scheme not in ("http", "https"):
        raise InputError(
            "Give a whole http or https address, such as https://ci.example.com/hooks/twoclicks."
        )
    if url.userinfo:
        raise InputError("Take the name and password out of the address. The signature shows who is calling.")
    with suppress(ValueError):
        check_address(url.host)


def check_address(text: str) -> None:
    """Raises InputError for an IP address where a cloud hands out its keys, or that names no one machine."""
    address = _unwrapped(ip_address(text.partition("%")[0]))
    if address.is_loopback:
        return
    is_special = (
        address.is_link_local or address.is_multicast or address.is_unspecified or address.is_reserved
    )
    if is_special or address in _METADATA_SERVICES:
        raise InputError(
            f"{text} is a link-local, metadata or reserved address, which webhooks never call. "
            "Give the receiver's own address."
        )


def host_of(url: str) -> str:
    """All that logs and the audit trail say of a URL, as its path may be a secret."""
    return httpx.URL(url).host


def _unwrapped(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address
