"""Which process is our host. Variables are inherited by nested hosts, so they prove nothing alone."""

import socket
import struct
import sys

import psutil

# Programs that only start another one. Anything else is taken for the host, which fails safe.
LAUNCHERS = frozenset({"sh", "bash", "dash", "zsh", "fish", "env", "timeout", "uv", "uvx", "pipx", "poetry", "pdm"})


def host_process() -> psutil.Process:
    process = psutil.Process()
    while parent := process.parent():
        process = parent
        if process.name() not in LAUNCHERS:
            break
    return process


def peer_pid(connection: socket.socket) -> int:
    """The process that listens at the other end of a Unix socket."""
    if sys.platform == "linux":
        return struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
    sol_local, local_peerpid = 0, 2  # From macOS's sys/un.h; Python does not name them.
    return connection.getsockopt(sol_local, local_peerpid)


def connect_to_host(path: str, host_pid: int) -> socket.socket:
    """Connect without blocking, and only if the socket is the host's own. Raises `OSError` otherwise."""
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.setblocking(False)
        connection.connect(path)
        if (listener := peer_pid(connection)) != host_pid:
            raise ConnectionRefusedError(f"it belongs to process {listener}, not to this host ({host_pid})")
    except OSError:
        connection.close()
        raise
    return connection
