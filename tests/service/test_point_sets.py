"""Every kind of generator through HTTP and the client."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import stats

import lowdisc
from lowdisc.generators import BUILT_IN_NAMES, builtin
from lowdisc.points.generate import points
from lowdisc.points.point_set import PointSet
from lowdisc_workers.store import catalogue
from lowdisc_workers.store.resources import Store
from tests.formats.test_generator_odd_bases import FAURE, NET


@pytest.mark.parametrize("name", [name for name in BUILT_IN_NAMES if name != "sobol"])
def test_a_built_in_generator_is_served(lab, name):
    design = {"generator": name, "n": 64, "dimension": 3, "seed": 1, "replications": 8}
    x = lab.points(design)
    assert_array_equal(x, points(design))
    assert lab.generator(name).kind == builtin(name).kind
    found = lab.integrate(x.prod(axis=2), design=design)
    assert found.estimate == pytest.approx(x.prod(axis=2).mean())


def test_a_net_in_an_odd_base_is_stored_served_and_exported(lab, client):
    net = lab.import_generator(FAURE.encode())
    assert (net.kind, net.base, net.id) == ("prime_net", 3, lab.import_generator(NET).id)
    assert_array_equal(lab.points(net, n=7, seed=1), points(NET, n=7, seed=1))
    assert lowdisc.read_generator(lab.export_generator(net)) == NET
    assert net.id in client.get("/v1/generators?kind=prime_net").text
    model = lab.fit(points(NET, seed=1).sum(axis=1), design={"generator": net.id, "seed": 1})
    assert model.predict(np.full((1, 3), 0.5)).mean == pytest.approx(1.5, abs=0.05)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda one: pickle.loads(pickle.dumps(one))])
def test_a_clients_engine_serves_a_distribution_and_can_be_copied(lab, clone):
    engine = lab.engine(lab.import_generator(NET), seed=1)
    engine.random(2)
    twin = clone(engine)
    assert_array_equal(*(stats.Normal().sample(8, rng=one) for one in (twin, engine)))
    assert_array_equal(clone(twin).reset().random(9), points(NET, seed=1))


def test_a_name_that_an_older_store_gave_keeps_its_points(redis):
    store, rule = Store(redis), lowdisc.Lattice(n=13, dimension=2, z=(1, 4))
    assert catalogue.load(store, "halton") is builtin("halton")
    store.put(draft := catalogue.imported(rule))
    store.add_name(draft.ref, "halton")
    found = PointSet(catalogue.load(store, "halton"), lowdisc.Design(generator="halton")).array()
    assert_array_equal(found, points(rule))
