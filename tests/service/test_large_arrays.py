"""npy files are streamed in and out, and a result's arrays come and go with it."""

import hashlib
import io
import json
import socket
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from redis import Redis

from lowdisc.client import transport
from lowdisc.errors import InvalidRequest, PastLimit, StoreFull, Unavailable
from lowdisc.formats import npy
from lowdisc.observations.upload import Notes, Upload
from lowdisc_workers.store import arrays, incoming
from lowdisc_workers.store.database import connect, key
from lowdisc_workers.store.drafts import CHUNK, OVERHEAD, digest
from lowdisc_workers.store.incoming import INCOMING, IncomingArray
from lowdisc_workers.store.limits import LIMITS, usage
from lowdisc_workers.store.resources import Store
from tests.service.by_hand import draft, order, take
from tests.service.support import eventually, refused
from tests.service.test_commands import invoke

pytestmark = pytest.mark.xdist_group("service")

NUMBERS = np.random.default_rng(5).normal(size=(3, 500, 100)) * 100
KERNEL = {"method": "kernel", "weights": {"type": "product", "gamma": [1, 1]}}


def saved(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def begun(store, content):
    header = npy.read_header(content)
    array = IncomingArray(store, header)
    return array, [content[at : at + array.step] for at in range(header.start, len(content), array.step)]


def poured(store, content):
    array, pieces = begun(store, content)
    try:
        for piece in pieces:
            array.write(piece)
        return store.put(array.draft(Notes()))
    finally:
        array.close()


def staged(redis):
    return [name for name in redis.scan_iter(key("chunk", "*"), 1000) if redis.ttl(name) > 0]


@pytest.mark.parametrize(
    "array",
    [
        np.where(NUMBERS > 99, -np.nan, NUMBERS),
        np.asfortranarray(NUMBERS),
        NUMBERS.astype(">f4"),
        np.asfortranarray(NUMBERS[0].astype(np.int16)),
        NUMBERS.ravel() > 0,
    ],
)
def test_an_id_follows_from_the_numbers_however_they_come(client, lab, array):
    doubles = np.ascontiguousarray(np.where(np.isnan(array), np.nan, array), "<f8")
    expected = digest([hashlib.sha256(str(array.shape).encode() + doubles.tobytes()).hexdigest()[:32], None])
    content = saved(array)
    in_pieces = (content[at : at + 70_001] for at in range(0, len(content), 70_001))
    assert client.post("/v1/arrays", content=in_pieces).json()["id"] == expected
    assert_array_equal(lab.array(expected), doubles)
    assert lab.upload(array) == arrays.draft(Upload(doubles)).ref.id == expected
    lab.delete("arrays", expected)


def test_an_integral_of_an_array_past_the_limit_of_a_body(lab, running, tmp_path):
    values = np.broadcast_to(np.arange(16.0), (2, 1 << 18 | 1 << 12, 16))
    assert values.size * 8 > transport.MAX_BODY
    api = running.api()
    before = api.memory_info().rss
    tracemalloc.start()
    id_ = lab.upload(values)
    copy = lab.array(id_, tmp_path / "copy.npy")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert max(peak, api.memory_info().rss - before) < 24 << 20
    assert_array_equal(copy, values)
    design = {"generator": "iid", "n": values.shape[1], "dimension": 1, "seed": 1, "replications": 2}
    assert_allclose(lab.integrate(tmp_path / "copy.npy", design=design, columns=[5, 7]).estimate, [5, 7])
    lab.delete("arrays", id_)


def test_a_table_past_the_limit_keeps_its_id_and_its_header(lab, monkeypatch):
    table = b"run,state,y\n1,ok,1.5\n\n2,ok,oops\n3,bad,NA\n4,ok,2.5\n"
    whole = lab.upload(table)
    lab.delete("arrays", whole)
    monkeypatch.setattr("lowdisc.client.uploads.MAX_BODY", 10)
    monkeypatch.setattr(lab.transport, "json", spy := Spy(lab.transport.json))
    assert lab.upload(table) == whole
    assert spy.arguments[2]["notes"] > 0
    assert lab.get("arrays", whole)["columns"] == ["run", "state", "y"]


class Spy:
    def __init__(self, function):
        self.function = function

    def __call__(self, *arguments, **keywords):
        self.arguments = arguments
        return self.function(*arguments, **keywords)


def test_a_bad_or_abandoned_upload_leaves_nothing(client, running):
    content, before = saved(np.arange(CHUNK // 2, dtype=float)), client.get("/v1/store").json()
    for wrong in (content[:-3], content + b"\0"):
        for body in (wrong, iter([wrong])):
            refused(client.post("/v1/arrays", content=body), 422, "send it whole")
    for notes in (b'{"names":["a","b"]}', b'{"text":{"1":["words",0,""]}}', b'{"blanks":[-1]}', b"{"):
        refused(client.post("/v1/arrays", content=content + notes, params={"notes": len(notes)}), 422)
    np.lib.format.write_array_header_1_0(
        huge := io.BytesIO(), {"descr": "|b1", "fortran_order": False, "shape": (1 << 45,)}
    )
    refused(client.post("/v1/arrays", content=iter([huge.getvalue()])), 507, "256.0 TiB")
    with connect(running.redis_url) as redis:
        with socket.create_connection((client.base_url.host, client.base_url.port)) as link:
            head = f"POST /v1/arrays HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(content)}\r\n\r\n"
            link.sendall(head.encode() + content[: 3 * CHUNK])
            eventually(lambda: staged(redis), 30)
        eventually(lambda: not staged(redis) and not redis.exists(INCOMING), 30)
    assert client.get("/v1/store").json()["used"] == before["used"]


def test_arrivals_share_the_room_and_a_stored_array_needs_none(redis):
    store, content = Store(redis), saved(NUMBERS)
    redis.hset(LIMITS, "store", NUMBERS.nbytes + 4 * OVERHEAD)
    first, pieces = begun(store, content)
    first.write(pieces[0])
    with pytest.raises(StoreFull):
        poured(store, saved(-NUMBERS))
    first.close()
    assert (poured(store, content), poured(store, content)) == (True, False)
    with pytest.raises(StoreFull):
        poured(store, saved(-NUMBERS))
    assert (staged(redis), redis.exists(INCOMING)) == ([], 0)


def test_a_slow_arrival_renews_its_lease_and_an_expired_one_is_refused(redis, monkeypatch):
    store = Store(redis)
    array, (first, second) = begun(store, saved(NUMBERS))
    array.write(first)
    redis.expire(chunk := staged(redis)[0], 9)
    monkeypatch.setattr(array, "_renewed", array._renewed - incoming.LEASE_SECONDS / 2)
    array.write(second)
    assert redis.ttl(chunk) > 9
    redis.delete(chunk)
    with pytest.raises(Unavailable, match="expired"):
        store.put(array.draft(Notes()))
    array.close()
    assert redis.keys() == []


def test_an_arrival_that_is_closed_while_it_is_stored_stays_whole(redis, monkeypatch):
    """A server that stops cancels its requests, but not their threads."""
    store, ttl = Store(redis), Redis.ttl
    array, pieces = begun(store, saved(NUMBERS))
    for piece in pieces:
        array.write(piece)
    arrived = array.draft(Notes())

    def overtaken(*arguments):
        monkeypatch.setattr(Redis, "ttl", ttl)
        left = ttl(*arguments)
        store.put(arrived)
        return left

    monkeypatch.setattr(Redis, "ttl", overtaken)
    array.close()
    assert_array_equal(arrays.load(store, arrived.ref.id).numbers, NUMBERS)


def holder(name, *numbers):
    return replace(draft(name), contents=tuple(arrays.draft(Upload(one)) for one in numbers))


def test_contents_go_with_their_last_holder_unless_they_were_uploaded(redis):
    store, shared, uploaded = Store(redis), NUMBERS, np.ones(3)
    store.put(one := holder("one", shared, shared, uploaded, np.zeros(3)))
    store.put(other := holder("other", shared))
    store.put(arrays.draft(Upload(uploaded)))
    store.delete(one.ref)
    assert {found.ref for found in store.scan("arrays")} == {own.ref for own in one.contents[:3]}
    assert_array_equal(arrays.load(store, other.contents[0].ref.id).numbers, shared)
    store.delete(other.ref)
    store.delete(one.contents[2].ref)
    assert (redis.keys(key("chunk", "*")), usage(redis)[0]) == ([], 0)


def test_a_job_that_is_cancelled_or_finds_no_room_leaves_no_array(jobs):
    cancelled, crowded = (take(jobs, jobs.submit(order(cache_key))) for cache_key in range(2))
    jobs.cancel(cancelled.id)
    jobs.succeed(cancelled, holder("a", NUMBERS, np.ones(3)), 1)
    jobs.redis.hset(LIMITS, "store", NUMBERS.nbytes * 3 // 2)
    with pytest.raises(StoreFull):
        jobs.succeed(crowded, holder("b", np.ones(3), NUMBERS, -NUMBERS), 1)
    assert jobs.redis.keys(key("chunk", "*")) == []


def test_deleting_a_prediction_frees_its_arrays(client, lab):
    design = {"generator": "lattice2", "n": 16, "dimension": 2, "seed": 81}
    model = lab.fit({"problem": {"name": "keister"}}, design=design, **KERNEL)
    before, found = lab.room(), lab.run("predictions", surrogate=model, design=design | {"n": 256})
    assert lab.room() < before - 256
    lab.delete("predictions", found["id"])
    refused(client.get(f"/v1/arrays/{found['mean']['id']}"), 404)
    with pytest.raises(PastLimit, match="the store's limit"):
        lab.run(
            "predictions",
            surrogate=model,
            design=design | {"generator": "iid", "n": 1 << 31, "replications": 64},
        )
    with pytest.raises(PastLimit, match="has room for"):
        lab.integrate(pytest.fail, design=design | {"generator": "iid", "n": 1 << 31, "replications": 64})


def test_the_command_line_moves_arrays_and_predicts_in_slices(client, running, tmp_path, monkeypatch):
    def run(line, **more):
        return invoke(line, running.url, **more)

    monkeypatch.chdir(tmp_path)
    np.save("x.npy", x := np.random.default_rng(2).random((7, 2)))
    id_ = json.loads(run("upload x.npy").stdout)["id"]
    run(f"download {id_[:10]} -o y.npy")
    assert_array_equal(np.load("y.npy"), x)
    run(f"delete arrays {id_}")
    run(f"download {id_}", status=3)
    run("fit --problem keister -g lattice2 -n 16 -d 2 --seed 1 --method kernel -o model.npz")
    formats = ("csv", "json")
    whole = [run(f"predict model.npz x.npy --format {format}").stdout for format in formats]
    monkeypatch.setattr("lowdisc_app.cli.surrogates._SLICE", 12)
    assert run("predict model.npz x.npy").stdout.count("\n") == whole[0].count("\n") == 8
    run("predict model.npz x.npy -o p.npy")
    for found in (
        np.load("p.npy")[:, 0],
        json.loads(run("predict model.npz x.npy --format json").stdout)["mean"],
    ):
        assert_allclose(found, json.loads(whole[1])["mean"])
    np.save("x.npy", np.r_[x, [[9, 9]]])
    assert "from row 6 on" in run("predict model.npz x.npy -o p.npy", status=2).stderr


def test_a_file_that_changes_while_it_is_sent_is_refused(lab):
    with pytest.raises(InvalidRequest, match="changed"):
        lab.transport.json("POST", "/v1/arrays", body=transport.Stream(9, lambda: [b"1\n2\n"]))
