"""Where the app listens, and by which names it is reached."""

import ipaddress
import re
import socket
import subprocess
import sys
from pathlib import Path

import psutil

from inference.base.errors import InputError

EVERYWHERE = ("0.0.0.0", "::")
# How the interfaces of containers, virtual machines and VPNs are named, on any system.
VIRTUAL = re.compile(
    r"^(docker|podman|br-|bridge|veth|virbr|lx[cd]br|vmnet|vmenet|vnic|vbox|u?tun|tap|wg|zt|ppp)"
    r"|^(ipsec|cscotun|gpd)|vpn|tailscale|wireguard|zerotier|virtualbox|vmware",
    re.IGNORECASE,
)


def free_port(host: str, wanted: int | None) -> int:
    if wanted is not None and not 1 <= wanted <= 65535:
        raise InputError(f"The port must be between 1 and 65535, not {wanted}.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for port in [wanted] if wanted else range(8501, 8601):
        try:
            socket.create_server((host, port), family=family).close()
        except OSError as error:
            problem = (error.strerror or str(error)).partition(" (")[0]
        else:
            return port
    raise InputError(f"Cannot listen on {host}, port {wanted or 8501}: {problem}.")


def local_name(host: str) -> str:
    return "localhost" if host in EVERYWHERE else host


def names_for_others(host: str) -> list[str]:
    """This machine's addresses, with the likeliest for a class first.

    That is the default route's, unless a VPN has taken the route: students are not in the VPN.
    """
    if host not in EVERYWHERE:
        return [host]
    stats, routed, found = psutil.net_if_stats(), default_routes(_routing_table()), []
    for interface, entries in psutil.net_if_addrs().items():
        for entry in entries:
            if entry.family == socket.AF_INET and interface in stats and stats[interface].isup:
                address = ipaddress.ip_address(entry.address)
                is_virtual = bool(VIRTUAL.search(interface) or entry.ptp)
                rank = [x in (interface, entry.address) for x in [*routed, interface]].index(True)
                if not address.is_loopback and not address.is_link_local:
                    found.append((is_virtual, rank, entry.address))
    return [address for *_, address in sorted(found)] or ["localhost"]


def default_routes(table: str) -> list[str]:
    """Each one's interface, the preferred first. Windows names an interface by its address."""
    found = []
    for row in map(str.split, table.splitlines()):
        if len(row) >= 8 and row[1] == row[7] == "00000000":  # Linux
            found.append((int(row[6]), row[0]))
        elif len(row) >= 4 and row[0] == "default":  # macOS
            found.append((len(found), row[3]))
        elif len(row) == 5 and row[0] == row[1] == "0.0.0.0" and row[4].isdecimal():  # Windows
            found.append((int(row[4]), row[3]))
    return [interface for _, interface in sorted(found)]


def _routing_table() -> str:
    """Empty if it cannot be read. The teacher can still choose among the addresses."""
    command = ["route", "print", "-4"] if sys.platform == "win32" else ["netstat", "-rnf", "inet"]
    try:
        if sys.platform == "linux":
            return Path("/proc/net/route").read_text("utf-8")
        return subprocess.run(command, capture_output=True, timeout=3).stdout.decode("latin-1")
    except (OSError, subprocess.TimeoutExpired):
        return ""


def url(name: str, port: int, base: str) -> str:
    return f"http://{f'[{name}]' if ':' in name else name}:{port}{base}/"
