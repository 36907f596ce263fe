import pytest

from lowdisc.points.generate import points


@pytest.fixture
def make(backend):
    """`points` on each device, brought to the host."""
    return lambda generator, **design: backend.to_host(points(generator, device=backend.name, **design))
