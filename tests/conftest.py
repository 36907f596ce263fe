import pytest
from hypothesis import settings

from lowdisc.backend import get_backend, gpu_available

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(params=["cpu", "gpu"])
def backend(request):
    if request.param == "gpu" and not gpu_available():
        pytest.skip("no GPU")
    return get_backend(request.param)
