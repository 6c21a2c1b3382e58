"""A watch's command, run once or kept running, with its output made safe to show."""

import codecs
from collections.abc import Callable, Mapping, Sequence
from hashlib import blake2s

import anyio

from ..scheduler.ports.watches import CheckFailed
from ..scheduler.text import as_plain_text
from ..scheduler.time.durations import SECOND, format_duration
from .process_tree import CannotStart, process_tree

KEPT_BYTES = 64 * 1024
MOST_BYTES = 16 * 1024 * 1024
BURST_QUIET_SECONDS = 0.2
BURST_LONGEST_SECONDS = 0.7


async def check(command: Sequence[str], project: str, environ: Mapping[str, str], timeout_ms: int) -> str:
    kept, digest, size = bytearray(), blake2s(digest_size=8), 0
    try:
        with anyio.fail_after(timeout_ms / SECOND):
            async with process_tree(command, project, environ) as tree:
                async for chunk in tree.process.stdout or ():
                    kept += chunk[: KEPT_BYTES - len(kept)]
                    digest.update(chunk)
                    if (size := size + len(chunk)) > MOST_BYTES:
                        raise CheckFailed(f"its command wrote more than {MOST_BYTES // 2**20} MiB")
                status = await tree.wait()
    except CannotStart as error:
        raise CheckFailed(str(error)) from None
    except TimeoutError:
        raise CheckFailed(f"its command did not finish in {format_duration(timeout_ms)} (watch_timeout)") from None
    # The digest lets a change count even where it is not shown.
    whole = f"{size} bytes in all, digest {digest.hexdigest()}"
    if b"\0" in kept:
        return f"exit status {status}\n(binary output: {whole})"
    text = as_plain_text(kept.decode(errors="backslashreplace"))
    return f"exit status {status}\n" + f"(only the start is shown: {whole})\n" * (size > KEPT_BYTES) + text


async def monitor(
    command: Sequence[str], project: str, environ: Mapping[str, str], on_burst: Callable[[str], None]
) -> str:
    decode = codecs.getincrementaldecoder("utf-8")("backslashreplace").decode
    unfinished, ended = "", False
    try:
        async with process_tree(command, project, environ) as tree:
            while not ended and (output := tree.process.stdout):
                try:
                    unfinished += decode(await output.receive())
                    with anyio.move_on_after(BURST_LONGEST_SECONDS) as burst:
                        while len(unfinished) < KEPT_BYTES:
                            with anyio.move_on_after(BURST_QUIET_SECONDS) as quiet:
                                unfinished += decode(await output.receive())
                            if quiet.cancelled_caught:
                                break
                        else:
                            await anyio.sleep_until(burst.deadline)  # Endless output waits in its pipe, not in us.
                except anyio.EndOfStream:
                    ended = True
                lines, newline, unfinished = unfinished.rpartition("\n")
                if len(unfinished) >= KEPT_BYTES:
                    lines, newline, unfinished = lines + newline + unfinished, "\n", ""
                if ended:
                    unfinished = lines + newline + unfinished
                elif (text := as_plain_text(lines + newline)).strip():
                    on_burst(text)
            status = await tree.wait()
    except CannotStart as error:
        raise CheckFailed(str(error)) from None
    return f"{as_plain_text(unfinished).rstrip()}\nThe command exited with status {status}.".lstrip()
