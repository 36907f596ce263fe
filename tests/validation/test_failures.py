import numpy as np
import pytest

from lowdisc.validation.failures import LEVEL, find_cluster

NAMES = "abcdef"


def test_random_failures_rarely_seem_to_cluster():
    random, alarms = np.random.default_rng(0), []
    for _ in range(150):
        n = random.choice([20, 64, 200])
        x = np.c_[random.random((n, 2)), random.integers(0, 3, n)]
        alarms.append(find_cluster(x, random.random(n) < random.choice([0.05, 0.3]), NAMES).clustered)
    assert np.mean(alarms) <= LEVEL


@pytest.mark.parametrize(
    ("fails", "region"),
    [
        (lambda x: x[:, 2] > 0.94, [("c", True, False)]),
        (lambda x: (x[:, 0] < 0.3) & (np.arange(len(x)) % 3 > 0), [("a", False, True)]),
        (lambda x: abs(x[:, 1] - 0.5) < 0.06, [("b", True, True)]),
        (lambda x: (x[:, 1] > 0.68) & (x[:, 4] < 0.32), [("b", True, False), ("e", False, True)]),
    ],
)
def test_a_cluster_is_found_and_named(fails, region):
    x = np.random.default_rng(1).random((128, 6))
    found = find_cluster(x, fails(x), NAMES)
    assert [(part.input, part.lower is not None, part.upper is not None) for part in found.region] == region
    assert found.clustered
    assert found.failed_inside >= 0.8 * found.count


def test_one_level_of_a_discrete_input():
    x = np.c_[np.arange(60) % 4, np.random.default_rng(2).random(60)]
    found = find_cluster(x, x[:, 0] == 2, NAMES)
    assert (found.region[0].lower, found.region[0].upper, found.runs_inside) == (2, 2, 15)
