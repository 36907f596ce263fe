"""Campaigns in a real Redis, with no service around it."""

from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import nullcontext

import pytest
from redis.client import Pipeline
from redis.exceptions import ConnectionError as RedisConnectionError

from lowdisc.campaigns import rules
from lowdisc.campaigns.ledger import Change
from lowdisc.errors import Forbidden, NotFound, StoreFull
from lowdisc_workers.jobs.backup import restore
from lowdisc_workers.store import campaigns
from lowdisc_workers.store.callers import CALLER, LOCAL, Caller
from lowdisc_workers.store.campaigns import RedisLedger
from lowdisc_workers.store.database import connect, key
from lowdisc_workers.store.limits import set_limits, usage
from lowdisc_workers.store.resources import Store
from tests.campaigns.contract import LedgerContract
from tests.campaigns.support import add, ask, beam, moments, outputs, tell
from tests.service.support import bare_redis
from tests.service.test_backup import contents, saved


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with bare_redis(tmp_path_factory.mktemp("campaigns") / "a") as url, connect(url) as redis:
        yield redis


@pytest.fixture
def store(shared):
    shared.flushall()
    yield Store(shared)
    CALLER.set(LOCAL)


@pytest.fixture
def start(store):
    return lambda settings: RedisLedger(store, campaigns.create(store, settings).id)


@pytest.fixture
def ledger(start):
    return start(beam())


class TestRedis(LedgerContract):
    @pytest.fixture
    def reopen(self, monkeypatch):
        """Each writer stands for a process of its own, which shares no lock with the others."""
        monkeypatch.setattr(campaigns, "_TURNS", [nullcontext()])
        return lambda ledger: RedisLedger(ledger.store, ledger.ref.id)


def test_a_request_costs_the_same_in_a_large_campaign(ledger, store):
    def traffic():
        before = store.redis.info("stats")
        tell(ledger, moments(ask(ledger, 2)))
        ask(ledger, 2, again=True)
        after = store.redis.info("stats")
        return sum(after[name] - before[name] for name in ("total_net_input_bytes", "total_net_output_bytes"))

    ask(ledger, 2)
    small = traffic()
    tell(ledger, moments(ask(ledger, 5000))[::2])
    assert traffic() < 1.2 * small


def test_a_slow_change_is_overtaken_only_once_by_other_processes(ledger, monkeypatch):
    monkeypatch.setattr(campaigns, "_TURNS", [nullcontext()])
    quick = []

    def slow(view):
        assert len(quick) < 2
        quick.append(pool.submit(ask, ledger, 1))
        wait(quick, 30 if len(quick) == 1 else 0.3)
        return Change(view.state, []), None

    with ThreadPoolExecutor(2) as pool:
        ledger.transact(slow)
    assert rules.status(ledger).pending == 2


def test_a_lost_reply_hands_out_no_more_runs(ledger, monkeypatch):
    execute = Pipeline._execute_transaction

    def lose(pipe, *arguments):
        monkeypatch.undo()
        execute(pipe, *arguments)
        pipe.watching = True  # As it is until the reply has been read.
        raise RedisConnectionError

    monkeypatch.setattr(Pipeline, "_execute_transaction", lose)
    assert [one.run for one in ask(ledger, 3)] == [0, 1, 2]
    assert rules.status(ledger).pending == 3


def test_runs_count_towards_the_byte_limit_until_they_are_deleted(ledger, store):
    empty = usage(store.redis)[0]
    results = moments(ask(ledger, 500))
    tell(ledger, results[:200])
    used = usage(store.redis)[0]
    assert used - empty >= sum(
        store.redis.memory_usage(name, 0) for name in store.redis.keys(key("table", "*"))
    )
    set_limits(store.redis, used + 100, 10)
    for call in (lambda: ask(ledger), lambda: tell(ledger, results)):
        with pytest.raises(StoreFull):
            call()
    assert (rules.status(ledger).pending, tell(ledger, results[:200]).done) == (300, 200)
    store.delete(ledger.ref)
    assert (usage(store.redis)[0], store.redis.keys(key("table", "*"))) == (0, [])
    with pytest.raises(NotFound):
        ask(ledger)


def test_only_an_owner_or_an_admin_changes_a_campaign(store):
    CALLER.set(Caller("ada", "member"))
    id_ = campaigns.create(store, beam()).id
    for caller in (Caller("ada", "member"), Caller("root", "admin")):
        CALLER.set(caller)
        ask(campaigns.to_change(store, id_))
    for caller in (Caller("bob", "member"), Caller("ada", "read-only")):
        CALLER.set(caller)
        with pytest.raises(Forbidden):
            campaigns.to_change(store, id_)
        assert rules.status(RedisLedger(store, id_)).pending == 2


def test_a_backup_has_the_campaign_as_of_one_moment(ledger, store, redis, monkeypatch):
    results, own = moments(ask(ledger, 5)), "load,span,moment\n7,3,21\n"
    tell(ledger, results[:3])
    add(ledger, own)
    before, copy = contents(store.redis), campaigns.back_up_runs

    def while_results_arrive(*arguments):
        tell(ledger, results + moments(ask(ledger)))
        return copy(*arguments)

    monkeypatch.setattr(campaigns, "back_up_runs", while_results_arrive)
    restore(redis, saved(store.redis))
    assert contents(redis) == {name: value for name, value in before.items() if b":receipt:" not in name}
    restored = RedisLedger(Store(redis), ledger.ref.id)
    assert (sorted(outputs(restored)), add(restored, own).recorded) == ([0, 1, 2, 5], 0)
    assert [one.run for one in ask(restored, 9, again=True)] == [3, 4]
