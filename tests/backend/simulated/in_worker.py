"""Gives the computing processes of a real service a stand-in, whose faults a test switches on by a file."""

import os
import signal
import sys
from pathlib import Path

_HOOK = """
import sys
if "lowdisc_workers.runtime.compute" in sys.orig_argv and "cpu" not in sys.orig_argv:
    from tests.backend.simulated.in_worker import install
    install({faults!r})
"""


def plant(folder, monkeypatch):
    """Applies to the processes that start from now on. Returns the file in which to name faults."""
    (faults := folder / "faults").touch()
    (folder / "sitecustomize.py").write_text(_HOOK.format(faults=str(faults)))
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(folder), *sys.path]))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return faults


def install(faults):
    from cupy.cuda.runtime import CUDARuntimeError

    from lowdisc import self_test
    from lowdisc.backend import devices, gpu
    from tests.backend.simulated.device import SimulatedGpu

    named = Path(faults).read_text

    class Faulty(SimulatedGpu):
        def __init__(self):
            super().__init__(lanes=3, compute_capability="61" if "old" in named() else "90")
            self._born_with = named()

        def launch(self, kernel, *arguments, **options):
            if "crash" in named():
                os.kill(os.getpid(), signal.SIGKILL)
            if "illegal address" in named() and named() != self._born_with:
                raise CUDARuntimeError(700)
            if kernel.function.__name__ not in named():
                super().launch(kernel, *arguments, **options)

    devices.gpu_present, gpu.Gpu = lambda: True, Faulty
    self_test.CASES = {"lattice points": self_test.CASES["lattice points"]}  # The rest have their own tests.
