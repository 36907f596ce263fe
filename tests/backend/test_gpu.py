"""The GPU backend's own logic: its plans, its errors, and the cards that it refuses."""

import numpy as np
import pytest

from lowdisc.backend import devices, get_backend, gpu_available
from lowdisc.errors import Unavailable
from tests.backend.simulated import Simulated, counting

cupy = pytest.importorskip("cupy")


def test_plans_are_bounded_in_bytes_and_kept_between_jobs():
    gpu, budget = Simulated(memory=10**6), 150_000
    for n in range(1000, 1100):
        gpu.fft.fft(gpu.xp.ones(n, complex))
        assert gpu.plans.get_curr_memsize() <= budget + 16 * n
    gpu.release()
    assert budget - 16 * n < gpu.plans.get_curr_memsize() <= budget
    gpu.fft.fft(gpu.xp.ones(n, complex))
    assert gpu.plans.made == 100


def test_cupys_own_cache_keeps_to_the_bound(backend, monkeypatch):
    if backend.name == "cpu":
        pytest.skip("it keeps no plans")
    monkeypatch.setattr(backend, "_memory", 10**7)
    for n in (1_000_003, 1024):  # A large prime needs a large work area.
        assert float(backend.fft.fft(backend.xp.ones(n, complex))[0].real) == pytest.approx(n)
    backend.release()
    plans = backend.xp.fft.config.get_plan_cache()
    assert plans.get_curr_size() > 0
    assert plans.get_curr_memsize() <= 1.5e6


def test_many_small_plans_are_all_kept():
    gpu = Simulated()
    for n in [*range(1, 200)] * 2:
        gpu.fft.fft(gpu.xp.ones(n, complex))
    assert gpu.plans.made == 199


def test_a_plan_past_the_bound_serves_once():
    gpu = Simulated(memory=10**6)
    assert gpu.to_host(gpu.fft.fft(gpu.xp.ones(20_000, complex)))[0] == 20_000
    gpu.release()
    assert gpu.plans.get_curr_memsize() == 0


def test_an_error_that_is_pending_shows_between_jobs():
    gpu = Simulated(error=cupy.cuda.runtime.CUDARuntimeError(700))
    with pytest.raises(RuntimeError, match="IllegalAddress") as raised:
        gpu.release()
    assert gpu.reported(raised.value)
    assert not get_backend("cpu").reported(raised.value)
    assert not gpu.reported(RuntimeError("ours"))
    assert not gpu.reported(cupy.cuda.memory.OutOfMemoryError(1, 1))


@pytest.mark.parametrize(("size", "uploads"), [(1024, 0), (1025, 1)])
def test_a_parameter_is_uploaded_only_if_it_is_too_large_for_a_launch(size, uploads):
    from lowdisc.problems.functions import sum_rows

    gpu, weights = Simulated(), np.arange(2.0 * size)[::2]
    out, y = gpu.xp.empty(1), gpu.xp.ones((1, size))
    with counting() as counts:
        gpu.launch(sum_rows, 1, out, y, gpu.parameter(weights), 0.0)
    assert (counts.uploads, float(out[0])) == (uploads, weights.sum())


def test_auto_passes_over_a_card_that_is_too_old(monkeypatch):
    Simulated()  # Its class is made from the real one, before that is replaced.
    monkeypatch.setattr(devices, "gpu_present", lambda: True)
    monkeypatch.setattr(devices, "_gpu", devices._gpu.__wrapped__)
    monkeypatch.setattr("lowdisc.backend.gpu.Gpu", lambda: Simulated(compute_capability="70"))
    assert not gpu_available()
    assert get_backend("auto", 1 << 30).name == "cpu"
    with pytest.raises(Unavailable, match=r"capability is 7\.0, and this CUDA compiles only for 7\.5"):
        get_backend("gpu")
    monkeypatch.setattr("lowdisc.backend.gpu.Gpu", lambda: Simulated(compute_capability="75"))
    assert get_backend("auto", 1 << 30).name == "gpu"
