"""Child processes that cannot outlive their parent."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress

import psutil

from lowdisc.common import machine

NICENESS = 10


def python(module: str, *arguments: object) -> list[str]:
    """The command that runs a module. -P keeps files in the working directory from shadowing any module."""
    return [sys.executable, "-P", "-m", "lowdisc_workers.runtime.launch", module, *map(str, arguments)]


class Process:
    """A command in a process group of its own, which a shell kills when its pipe from us closes.

    The kernel closes that pipe however we end, kill -9 included, and the command has to do nothing.
    Secrets go in `environment`, since other users can read a command line.
    """

    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str] | None = None,
        pass_fds: Sequence[int] = (),
    ) -> None:
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -s KILL 0"],
            stdin=subprocess.PIPE,
            process_group=0,
        )
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            # OpenBLAS would start a thread for each of the machine's cores, whatever a cgroup allows.
            env={"OMP_NUM_THREADS": str(machine.cores()), **os.environ, **(environment or {})},
            pass_fds=pass_fds,
            process_group=self._guard.pid,
        )
        self.pid = self._process.pid

    def status(self) -> int | None:
        """The exit status, minus the signal's number if one ended it; None while it runs."""
        return self._process.poll()

    def yield_cpu(self) -> None:
        """Let the API, Redis and quick jobs go first when the cores are short."""
        with suppress(OSError, psutil.Error):  # It has ended already.
            # On Linux each thread has its own priority, which the threads that it starts inherit.
            threads = psutil.Process(self.pid).threads() if psutil.LINUX else ()
            for task in (self.pid, *(thread.id for thread in threads)):
                os.setpriority(os.PRIO_PROCESS, task, os.nice(0) + NICENESS)

    def ask_to_stop(self) -> None:
        self._process.terminate()

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def close(self, patience: float = 0) -> int:
        """Wait up to `patience` seconds, kill whatever is left of the group, and return the status."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(patience)
        self.kill()
        self._guard.communicate()
        return self._process.wait()
