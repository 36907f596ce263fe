"""Starts the side process, as a fork that shares the main one's imports, and restarts it."""

import gc
import os
import select
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from multiprocessing import get_context
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import cast

import psutil

from lowdisc_workers.runtime.heartbeat import Heartbeat
from lowdisc_workers.runtime.processes import NICENESS
from lowdisc_workers.store.database import log

_FORKS = get_context("fork")
# Parsing a large body holds the interpreter's lock, and with it the heartbeat.
_HANG_SECONDS = 120
_TICK_SECONDS = 0.5

Serve = Callable[[socket.socket, int], None]
"""Answers on a listening socket, and beats the heartbeat that has this descriptor."""


def _serve(serve: Serve, listener: socket.socket, heartbeat: int) -> None:
    os.nice(NICENESS)
    with suppress(OSError):  # If memory runs out, Linux ends this process first.
        Path("/proc/self/oom_score_adj").write_text("1000")
    serve(listener, heartbeat)


def _keep(serve: Serve, listener: socket.socket, inherited: socket.socket) -> None:
    """Start the side process when a request waits for it, the first time and whenever it has ended."""
    inherited.close()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # That stops a daemon too, and waits for it.
    while select.select([listener], [], []):
        with closing(Heartbeat(_HANG_SECONDS)) as heartbeat:
            side = _FORKS.Process(target=_serve, args=(serve, listener, heartbeat.descriptor), daemon=True)
            side.start()
            while side.is_alive():
                with suppress(psutil.NoSuchProcess):
                    if heartbeat.hung(cast(int, side.pid)):
                        side.kill()
                side.join(_TICK_SECONDS)
        log.warning("the API's side process ended with status %d", side.exitcode)


@contextmanager
def side_process(path: Path, serve: Serve, inherited: socket.socket) -> Iterator[BaseProcess]:
    """Have `serve` answer on a Unix socket at `path`. Gives the process that keeps it going.

    Enter this before there is any thread, since a fork has none. The fork closes the `inherited` socket.
    """
    gc.freeze()  # A collection would copy the pages that the forks share.
    path.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen(socket.SOMAXCONN)
        keeper = _FORKS.Process(target=_keep, args=(serve, listener, inherited))
        keeper.start()
    try:
        yield keeper
    finally:
        keeper.terminate()
