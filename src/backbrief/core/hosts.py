"""Tells this machine's addresses from others."""

import ipaddress


def is_loopback(host: str) -> bool:
    """Whether a connection to `host` stays on this machine, as one to `0.0.0.0` does too. No name is looked up."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".") == "localhost"
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified
