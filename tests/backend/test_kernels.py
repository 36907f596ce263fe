"""Every kernel runs on the stand-in, and compiles for a GPU. Each needs a case in `lowdisc.self_test`."""

import re
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("cupy")

import cupy
from cuda.pathfinder import find_nvidia_header_directory

import lowdisc
from lowdisc import self_test
from lowdisc.backend.kernels import KERNELS
from lowdisc.errors import Unavailable
from lowdisc.points.design import Design
from tests.backend.simulated import simulate_gpu
from tests.backend.simulated.kernels import translate


def every_kernel():
    root = Path(lowdisc.__file__).parent
    for path in root.rglob("*.py"):
        if "\n@kernel" in path.read_text():
            import_module(".".join(path.relative_to(root.parent).with_suffix("").parts))
    return {kernel for kernel in KERNELS if kernel.function.__module__.startswith("lowdisc.")}


def names(kernels):
    return sorted(kernel.function.__name__ for kernel in kernels)


@pytest.fixture(scope="module")
def proof():
    """For each kernel the first case that launches it on an H100's grids, and all that was loaded."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        gpu, cases = simulate_gpu(monkeypatch), {}
        for case in self_test.CASES:
            self_test.check(case)
            cases = dict.fromkeys(gpu.largest_grids, case) | cases
    return cases, gpu.loaded


def test_the_self_test_runs_every_kernel(proof):
    assert names(every_kernel() - set(proof[0])) == []


def test_every_kernel_runs_in_several_blocks_of_few_lanes(monkeypatch):
    """So a lane has several items, and a block does not begin at 0."""
    gpu = simulate_gpu(monkeypatch, lanes=3, multiprocessors=1)
    self_test.check_gpu()
    assert names(kernel for kernel in every_kernel() if gpu.largest_grids[kernel] < 2) == []


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_self_test_notices_any_kernel_that_does_nothing(proof, monkeypatch):
    gpu, unnoticed = simulate_gpu(monkeypatch, lanes=3), []
    launch = gpu.launch
    for idle, case in proof[0].items():
        gpu.launch = lambda kernel, *rest, idle=idle, **cost: kernel is idle or launch(kernel, *rest, **cost)
        try:
            self_test.check(case)
        except Unavailable as error:
            assert case in str(error)  # noqa: PT017
        else:
            unnoticed.append(idle)
    assert names(unnoticed) == []


def test_every_kernel_compiles_for_a_gpu(proof):
    """With NVRTC. They make one program for each set of options, since the headers take most of the time."""
    programs = {}
    for number, (kernel, types) in enumerate(proof[1]):
        name, code, options = translate(kernel, types)
        code = re.sub(r"#include .*", "", code).replace(name, f"{name}_{number}")
        programs.setdefault(options, {})[f"{name}_{number}"] = f"namespace kernel_{number} {{\n{code}\n}}"
    core = cupy._core.core
    headers = [f"#include <{header}>" for header in (*core._cupy_header_list, "cupy/float16.cuh")]
    folders = core._get_header_dir_path(), find_nvidia_header_directory("cudart")
    common = ["-arch=sm_90", "--device-as-default-execution-space", *core._get_cccl_include_options()]
    common += [f"-I{folder}" for folder in folders]
    for options, codes in programs.items():
        program = cupy.cuda.compiler._NVRTCProgram("\n".join([*headers, *codes.values()]), method="cubin")
        binary, _ = program.compile((*options, *common))
        assert [name for name in codes if name.encode() not in binary] == []


@pytest.mark.parametrize("start", [0, 1, 25])
@pytest.mark.parametrize("dimension", [1, 5, 8])
def test_owen_points_from_any_start(start, dimension, monkeypatch):
    """The first segment of a slice begins in its middle, and the later ones share its scratch."""
    design = Design(
        generator="sobol", n=256, dimension=dimension, start=start, count=40, seed=1, randomize="owen"
    )
    gpu = simulate_gpu(monkeypatch, lanes=3)
    np.testing.assert_array_equal(gpu.to_host(design.points(device="gpu")), design.points())
