"""Short ids, the names of surrogates, and what lists show."""

import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import lowdisc
from lowdisc.errors import InvalidRequest, NameTaken
from lowdisc_workers.store.database import key
from lowdisc_workers.store.drafts import DOCUMENT, Draft, Ref
from lowdisc_workers.store.resources import Store
from tests.service.by_hand import draft
from tests.service.support import finished, fresh, refused
from tests.service.test_commands import invoke

pytestmark = pytest.mark.xdist_group("service")

DESIGN = {"generator": "lattice2", "n": 16, "dimension": 2}
KERNEL = {"method": "kernel", "weights": {"type": "product", "gamma": [1, 1]}}
KEISTER = {"problem": {"name": "keister"}}


def test_a_short_id_is_of_one_thing_or_refused(redis):
    store, one, other = Store(redis), "abcdef012" + "0" * 23, "abcdef013" + "0" * 23
    for id_ in (one, other, "1" + one[:-1]):
        store.put(draft(id_))
    assert [store.resolve("things", id_[:9]) for id_ in (one, other)] == [one, other]
    with pytest.raises(InvalidRequest, match=f"2 things begin with abcdef01, such as {one} and {other}"):
        store.resolve("things", one[:8])
    for text in ("1abcdef", "abcdef*1", "abcdef014"):
        assert store.resolve("things", text) == text
    with pytest.raises(NameTaken, match="short id"):
        store.add_name(Ref("things", other), one[:10])
    store.add_name(Ref("things", other), "20260101")
    assert store.resolve("things", "20260101") == other


def test_short_ids_work_in_paths_queries_and_bodies(client, lab):
    job = finished(client, fresh(n=16, dimension=2))
    rule, array = job["result"]["id"], lab.upload(np.arange(16.0) ** 0.7)
    assert lab.job(job["id"][:10]).id == job["id"]
    assert_array_equal(lab.points(rule[:10]), lab.points(rule))
    assert_array_equal(lab.array(array[:10]), lab.array(array))
    model = lab.fit({"array": array}, design={"generator": rule}, method="kernel")
    assert lab.fit({"array": array[:10]}, design={"generator": rule[:10]}, method="kernel").id == model.id
    x = lab.upload([[0.25, 0.5]])
    whole, short = (lab.run("predictions", surrogate=model.id[:end], array=x[:end]) for end in (32, 10))
    assert (short["id"], short["surrogate"]) == (whole["id"], model.id)
    campaign = lab.campaign(inputs={"gap": {"lower": 0, "upper": 4}}, outputs=["flow"])
    assert len(client.post(f"/v1/campaigns/{campaign.id[:10]}/runs", json={"count": 2}).json()["runs"]) == 2
    lab.delete("surrogates", model.id[:10])
    refused(client.get(f"/v1/surrogates/{model.id[:10]}"), 404, model.id[:10])


def test_a_surrogate_is_named_at_its_fit_or_afterwards(client, lab):
    model = lab.fit(KEISTER, design=DESIGN | {"seed": 71}, name="wing", **KERNEL)
    assert lab.fit(KEISTER, design=DESIGN | {"seed": 71}, **KERNEL).id == model.id
    assert (model.names, "name" in model.result["request"]) == (["wing"], False)
    assert lab.name(model, "wing.v1").names == lab.surrogate("wing").names == ["wing", "wing.v1"]
    longer = lab.surrogate("wing").extend(KEISTER, name="wing.v2")
    assert (longer.names, longer.result["extends"]) == (["wing.v2"], model.id)
    assert [one["id"] for one in lab.search("surrogates", name="wing.v2")] == [longer.id]
    assert not list(lab.search("surrogates", name="wing.v2", method="gp"))
    design = DESIGN | {"seed": 1}
    assert lab.run("predictions", surrogate="wing", design=design)["surrogate"] == model.id
    assert client.post("/InputSizes", json={"name": "wing"}).json() == {"inputSizes": [2]}
    with pytest.raises(NameTaken):
        lab.fit(KEISTER, design=DESIGN | {"seed": 72}, name="wing", **KERNEL)
    with pytest.raises(InvalidRequest, match="no id or name"):
        lab.fit(lambda x: pytest.fail("it was called"), n=8, dimension=1, name="my wing")
    refused(client.put("/v1/surrogates/wing/names/a b"), 422, "name")
    refused(client.put(f"/v1/surrogates/{'0' * 32}/names/ghost"), 404)
    refused(client.get("/v1/surrogates?method=spline"), 422, "method", "kernel")
    with pytest.raises(InvalidRequest, match="name"):
        lowdisc.fit(KEISTER, design=DESIGN, name="wing", **KERNEL)


def test_lists_tell_their_items_apart(lab):
    table = lab.upload(b"gap,flow\n" + b"".join(b"%f,%f\n" % (t, t * t) for t in np.linspace(0.1, 0.9, 9)))
    columns = {"array": table, "columns": ["gap"]}
    lab.fit({"array": table, "columns": ["flow"]}, x=columns, family="polynomial")
    lab.integrate(KEISTER, design=DESIGN | {"seed": 73, "replications": 4})
    array, model, integral = (next(lab.search(name)) for name in ("arrays", "surrogates", "integrals"))
    assert (array["shape"], array["columns"]) == ([9, 2], ["gap", "flow"])
    assert (model["input_names"], model["output_names"], model["family"]) == (["gap"], ["flow"], "polynomial")
    assert (integral["problem"], integral["generator"], integral["dimension"]) == ("keister", "lattice2", 2)


def test_what_an_earlier_release_stored_has_its_labels(redis):
    store, ref = Store(redis), Ref("things", "old")
    store.put(Draft(ref, {}, {DOCUMENT: json.dumps({"columns": ["y" * 999] * 99}).encode()}))
    redis.set(key("resource", *ref), store.manifest(ref).model_dump_json(exclude={"labels"}))
    assert store.labels([store.manifest(ref)]) == [{}]  # Too long to be read for a list.
    store.put(Draft(ref := Ref("things", "short"), {}, {DOCUMENT: b'{"columns": ["y"]}'}))
    assert store.labels([store.manifest(ref).model_copy(update={"labels": None})]) == [{"columns": ["y"]}]


def test_a_number_of_points_finds_the_embedded_rules_that_serve_it(lab):
    embedded, plain = (lab.construct(**fresh(n=256, **more)).id for more in ({"n_min": 32}, {}))
    for n, expected in {256: {embedded, plain}, 32: {embedded}, 16: set(), 48: set(), 512: set()}.items():
        assert {one["id"] for one in lab.search("generators", n=n)} & {embedded, plain} == expected


def test_on_the_command_line(client, running, tmp_path, monkeypatch):
    def run(line, **more):
        return invoke(line, running.url, **more)

    monkeypatch.chdir(tmp_path)
    fit = "fit --problem keister -g lattice2 -n 16 -d 2 --seed 74 --method kernel --name hull"
    id_ = run(f"{fit} --get id").stdout.strip()
    assert "--name needs the service" in run(f"{fit} --local", status=2).stderr
    line = run("list surrogates --where name=hull").stdout
    assert line.startswith(f"{id_[:10]} ")
    assert all(word in line for word in ("hull", "n=16", 'problem="keister"'))
    assert json.loads(run(f"name {line.split()[0]} keel --get names").stdout) == ["hull", "keel"]
    run("export keel -o keel")
    assert run("predict keel -", stdin="0.1,0.2").stdout == run("predict hull -", stdin="0.1,0.2").stdout
    said = run("fit --problem keister --extend keel --no-wait", status=2).stderr
    assert "--extend: a file is used here, but --no-wait" in said
    assert "no generator or surrogate" in run("name nobody x", status=3).stderr
