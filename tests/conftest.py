import os

import pytest
from hypothesis import settings

from lowdisc.backend import get_backend, gpu_available
from tests.backend.simulated import simulate_gpu

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--simulate-gpu", action="store_true", help="run every GPU case on the stand-in")
    parser.addoption("--slow", action="store_true", help="also run the tests that CI has no time for")


def pytest_configure():
    if not gpu_available():  # Then no service need start a worker to look for one.
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Tests that share the service run in one process, and so always in the same order."""
    for item in items:
        if "running" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("service"))
        if item.get_closest_marker("slow") and not config.getoption("--slow"):
            item.add_marker(pytest.mark.skip("slow; --slow runs it"))
    if not (config.getoption("--simulate-gpu") or gpu_available()):
        sample_gpu_cases(item for item in items if item.get_closest_marker("gpu"))


def sample_gpu_cases(items):
    """Without a GPU, the first case of each test runs on the stand-in."""
    seen = set()
    for item in items:
        if item.function in seen:
            item.add_marker(pytest.mark.skip("no GPU; --simulate-gpu runs it on the stand-in"))
        seen.add(item.function)


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def backend(request, monkeypatch):
    if request.param == "gpu" and request.config.getoption("--simulate-gpu"):
        simulate_gpu(monkeypatch)
    elif request.param == "gpu" and not gpu_available():
        simulate_gpu(monkeypatch, lanes=3, most_work=3e7)
    return get_backend(request.param)
