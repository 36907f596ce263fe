import pytest
from hypothesis import settings

from lowdisc.backend import get_backend, gpu_available
from tests.backend.simulated import simulate_gpu

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--simulate-gpu", action="store_true", help="run the GPU tests on a stand-in")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share the service run in one process, and so always in the same order."""
    for item in items:
        if "running" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("service"))


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def backend(request, monkeypatch):
    if request.param == "gpu" and request.config.getoption("--simulate-gpu"):
        simulate_gpu(monkeypatch)
    elif request.param == "gpu" and not gpu_available():
        pytest.skip("no GPU")
    return get_backend(request.param)
