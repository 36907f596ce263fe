"""The stand-in catches what would go wrong on a GPU."""

import numpy as np
import pytest

pytest.importorskip("cupy")

from lowdisc.backend import deposit, kernel, lane, lanes
from tests.backend.simulated import Simulated, counting
from tests.backend.simulated.kernels import KernelFault


def lanes_share_scratch(first, last, x, table):
    x[first] = lane()


def blocks_share_scratch(first, last, x, table):
    x[lane()] = first


def reads_its_neighbour(first, last, x, table):
    for i in range(first + lane(), last, lanes()):
        x[i] += x[(i + 1) % len(x)]


def reads_a_total(first, last, x, table):
    deposit(x, 0, x[0])


def writes_a_parameter(first, last, x, table):
    if first + lane() == 0:
        table[0, 0] = 1.0


def passes_the_end(first, last, x, table):
    for i in range(first + lane(), last, lanes()):
        x[i + 1] = 1.0


def counts_from_the_end(first, last, x, table):
    x[first + lane() - 1] = 1.0


def strays_into_the_next_row(first, last, x, table):
    deposit(x, 0, table[0, 3])


def deposits_alone(first, last, x, table):
    if lane() % 2 == 1:
        deposit(x, 0, 1.0)


def shifts_a_whole_word(first, last, x, table):
    deposit(x, 0, np.float64(last << lane()))


def overflows_an_integer(first, last, x, table):
    deposit(x, 0, np.float64(np.int32(table[1, 2] * 1e10)))


def sums(first, last, x, table):
    total = 0.0
    for i in range(first + lane(), last, lanes()):
        total += x[1] + i * table[1, 2]
    deposit(x, 0, total)


@pytest.fixture
def gpu():
    return Simulated()


@pytest.fixture
def launch(gpu, monkeypatch):
    monkeypatch.setattr("lowdisc.backend.kernels.KERNELS", [])

    def run(function):
        x, table = gpu.xp.zeros(600), gpu.parameter(np.arange(6.0).reshape(2, 3))
        gpu.launch(kernel(function), len(x), x, table)
        return gpu.to_host(x)

    return run


@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        (lanes_share_scratch, "in `x`: data race: it writes what block 2, lane 255 writes"),
        (blocks_share_scratch, "block 1, lane 255, in `x`: data race: it writes what block 2, lane 255"),
        (reads_its_neighbour, "data race: it reads what block 2, lane 87 writes"),
        (reads_a_total, "data race: it atomically updates what others read"),
        (writes_a_parameter, "in `table`: data race"),
        (passes_the_end, "in `x`: stray index: 600 is outside a length of 600"),
        (counts_from_the_end, "stray index"),
        (strays_into_the_next_row, "in `table`: stray index: 3 is outside a length of 3"),
        (deposits_alone, "divergence"),
        (shifts_a_whole_word, "a shift by"),
        (overflows_an_integer, "too large for its integer"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_planted_fault_is_caught(launch, faulty, message):
    with pytest.raises(KernelFault, match=f"{faulty.__name__}: .*{message}"):
        launch(faulty)


def test_shared_reads_and_atomic_sums_are_no_race(launch):
    assert launch(sums)[0] == 5 * sum(range(600))


@pytest.mark.parametrize(
    "misuse",
    [
        "x + host",
        "host * x",
        "x @ host",
        "x + [1, 2, 3]",
        "xp.concatenate([x, host])",
        "xp.exp(host)",
        "np.asarray(x)",
        "host[:] = x",
        "x[:] = host",
        "host[xp.arange(2)]",
        "range(xp.arange(3)[2])",
        "xp.asarray([x[0], 1.0])",
        "x.sum(initial=1)",
        "xp.add(x, 1, where=x > 0)",
        "x.resize(3)",
        "x[xp.zeros(3, int)] = xp.arange(3.0)",
        "gpu.fft.rfft(host)",
        "gpu.launch(tent, 3, host)",
    ],
)
def test_what_cupy_refuses_is_refused(gpu, misuse):
    from lowdisc.generators.sampling.kernels import tent

    scope = {"gpu": gpu, "xp": gpu.xp, "np": np, "x": gpu.xp.ones(3), "host": np.ones(3), "tent": tent}
    with pytest.raises((TypeError, AttributeError, IndexError)):
        exec(misuse, scope)


def test_an_empty_array_holds_garbage(gpu):
    assert np.isnan(gpu.to_host(gpu.xp.empty(3))).all()


def test_calls_synchronisations_and_uploads_are_counted(gpu, launch):
    with counting() as counts:
        x = gpu.xp.asarray(np.ones(8))
        x[2:].reshape(2, 3)[0] += 1
        float(gpu.fft.rfft(x).real.sum())
        launch(sums)
    assert (counts.launches, counts.transforms, counts.operations) == (1, 1, 3)
    assert (counts.calls, counts.synchronisations, counts.uploads) == (5, 2, 1)
