"""Compiles kernels for a GPU on a machine that has none."""

from unittest import mock

import numba
import numpy as np
import pytest


def compile_for_gpu(kernel):
    """Compile `kernel` with NVRTC for each signature that it has run with on the CPU."""
    pytest.importorskip("cupy")
    from cuda.pathfinder import find_nvidia_header_directory
    from cupy._core import core
    from cupy.cuda import compiler

    from lowdisc.backend import cuda

    assert kernel.cpu.signatures, f"{kernel.function.__name__} has not run"
    for signature in kernel.cpu.signatures:
        arguments = tuple(
            cuda.Argument(np.dtype(str(t.dtype)), t.ndim, t.layout == "C")
            if isinstance(t, numba.types.Array)
            else cuda.Argument(np.dtype(str(t)))
            for t in signature[2:]
        )
        # The translator asks the device for its warp mask.
        with mock.patch("cupy._core._full_mask", return_value=0xFFFFFFFF):
            name, code, options = cuda.translate(kernel, arguments)
        options = (*options, f"-I{core._get_header_dir_path()}", *core._get_cccl_include_options())
        options = (*options, f"-I{find_nvidia_header_directory('cudart')}")
        headers = "".join(f"#include <{header}>\n" for header in core._cupy_header_list)
        program = compiler._NVRTCProgram(headers + code, method="cubin")
        binary, _ = program.compile((*options, "-arch=sm_90", "--device-as-default-execution-space"))
        assert name.encode() in binary
