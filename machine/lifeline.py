"""Run a command so that nothing it starts outlives it, or us: `python lifeline.py FD COMMAND...`.

FD is a pipe whose other end our parent holds. When that closes, even by `kill -9`, the whole tree is ended.
This runs as a bare script and imports only what it needs, because it starts before every agent and check.
"""

import os
import select
import signal
import sys
import time

GRACE_SECONDS = 0.5
PR_SET_CHILD_SUBREAPER = 36


def main(lifeline: int, command: list[str]) -> int:
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # Daemons become our children, not init's.
    os.set_inheritable(lifeline, False)
    signals, signal_writer = os.pipe()
    os.set_blocking(signal_writer, False)
    signal.set_wakeup_fd(signal_writer, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda number, frame: None)
    try:
        restored = (signal.SIGPIPE, signal.SIGXFSZ)
        child = os.posix_spawn(command[0], command, os.environ, setpgroup=0, setsigdef=restored)
    except OSError as error:
        os.write(lifeline, str(error.strerror).encode())
        return 127
    with open(os.devnull, "r+") as nothing:
        for stream in (0, 1, 2):
            os.dup2(nothing.fileno(), stream)
    while (status := _reap(child)) is None:
        if lifeline in select.select([lifeline, signals], [], [])[0] or set(os.read(signals, 4096)) != {signal.SIGCHLD}:
            break
    _end_tree(child)
    return 143 if status is None else status if status >= 0 else 128 - status


def _reap(child: int) -> int | None:
    status = None
    try:
        while (reaped := os.waitpid(-1, os.WNOHANG))[0]:
            if reaped[0] == child:
                status = os.waitstatus_to_exitcode(reaped[1])
    except ChildProcessError:
        pass
    return status


def _end_tree(group: int) -> None:
    started = time.monotonic()
    asked: set[int] = set()
    while targets := _survivors(group):
        waited = time.monotonic() - started
        if waited > 10 * GRACE_SECONDS:
            return  # What is left cannot be killed by us.
        for target in targets if waited > GRACE_SECONDS else targets - asked:
            _signal(target, signal.SIGKILL if waited > GRACE_SECONDS else signal.SIGTERM)
        asked |= targets
        time.sleep(0.01)
        _reap(group)


def _survivors(group: int) -> set[int]:
    """The process group, as a negative id, and each child of ours."""
    found: set[int] = {-group} if _signal(-group, 0) else set()
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except (ChildProcessError, AttributeError):
        return found
    for name in os.listdir("/proc") if sys.platform == "linux" else ():
        try:
            with open(f"/proc/{int(name)}/stat", "rb") as stat:
                if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    found.add(int(name))
        except (OSError, ValueError, IndexError):
            continue
    return found


def _signal(target: int, number: int) -> bool:
    try:
        os.kill(target, number)
    except OSError:
        return False
    return True


if __name__ == "__main__":
    os._exit(main(int(sys.argv[1]), sys.argv[2:]))
