"""The rules of a campaign, which hold on every ledger. A subclass has the fixtures `start` and `reopen`."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from lowdisc import Design, Lattice
from lowdisc.campaigns import rules
from lowdisc.campaigns.ledger import as_of
from lowdisc.errors import Conflict, InvalidRequest, PastLimit
from tests.campaigns.support import BEAM, add, ask, beam, moments, outputs, points, tell


def counts(status):
    return status.pending, status.done, status.failed


class LedgerContract:
    @pytest.fixture
    def ledger(self, start):
        return start(beam())

    def test_runs_are_one_sequence_however_they_are_asked_for(self, ledger, reopen):
        runs = [one for count in (1, 2, 70, 7) for one in ask(reopen(ledger), count)]
        assert [one.run for one in runs] == list(range(80))
        design = Design(generator="sobol", n=1024, count=80, seed=3, inputs=BEAM["inputs"])
        assert np.array_equal(points(runs), design.points())

    def test_results_come_in_any_order_and_twice(self, ledger):
        results = moments(ask(ledger, 6))
        assert counts(tell(ledger, results[:2:-1])) == (3, 3, 0)
        before = rules.current(ledger)
        assert tell(ledger, results[3:]).recorded == 0
        assert tell(ledger, [{"run": 5, "moment": float(f"{results[5]['moment']:.15g}")}]).recorded == 0
        assert rules.current(ledger) == before
        status = tell(ledger, [*results[1:], {"run": 0, "moment": None}])
        assert (*counts(status), status.recorded) == (0, 5, 1, 3)
        assert outputs(ledger) == {0: [None]} | {one["run"]: [one["moment"]] for one in results[1:]}

    @pytest.mark.parametrize("other", [2.0, None])
    def test_only_a_correction_replaces_a_value(self, ledger, other):
        ask(ledger, 2)
        tell(ledger, {"run": 1, "moment": 1.0})
        results, revision = (
            [{"run": 0, "moment": 5}, {"run": 1, "moment": other}],
            rules.current(ledger).revision,
        )
        with pytest.raises(Conflict, match=r"run 1 has moment = 1\.0 already.*correction"):
            tell(ledger, results)
        assert outputs(ledger) == {1: [1]}
        assert counts(tell(ledger, results, correction=True)) == (0, 2 - (other is None), other is None)
        assert outputs(ledger) == {0: [5], 1: [other]}
        assert [entry.y for entry in as_of(ledger.scan(), revision)] == [None, [1]]

    def test_a_failed_run_may_work_later(self, start):
        ledger = start(beam(outputs=["a", "b"]))
        ask(ledger, 2)
        assert counts(tell(ledger, "run,a,b\n0,1,\n1,NA,NA\n")) == (0, 0, 2)
        assert counts(tell(ledger, "run,a,b\n0,1,2\n1,3,4\n1,,\n")) == (0, 2, 0)
        with pytest.raises(Conflict, match=r"row 1 .* repeats a run"):
            tell(ledger, "run,a,b\n0,1,2\n0,1,3\n", correction=True)

    def test_a_run_that_was_never_handed_out_is_refused(self, ledger):
        ask(ledger, 2)
        with pytest.raises(InvalidRequest, match=r"run 2 was never handed out.* 0 to 1"):
            tell(ledger, "run,moment\n1,5\n2,6\n")
        assert not outputs(ledger)

    def test_lost_runs_are_handed_out_again_the_oldest_first(self, ledger, monkeypatch):
        clock = iter([1000, 2000, 2001, 2002, 2003, 2004])
        monkeypatch.setattr(rules, "now", lambda: next(clock))
        early, late = ask(ledger, 12), ask(ledger, 2)
        tell(ledger, moments(early[:1]))
        assert ask(ledger, 10, again=True, older_than=500, holder="b") == early[1:11]
        assert ask(ledger, 99, again=True, older_than=500) == early[11:]
        assert ask(ledger, 99, again=True, older_than=500) == []
        assert ask(ledger, 2, again=True) == late
        assert counts(rules.status(ledger)) == (13, 1, 0)
        assert rules.records(ledger, 1, 1)[0][0].holder == "b"

    def test_own_runs_are_added_once(self, ledger):
        ask(ledger, 2)
        own = "run,span,load,moment\n0,3.5,7,24.5\n1,3,9,\n"
        assert counts(add(ledger, own)) == counts(add(ledger, own)) == (2, 1, 1)
        (first, _), following = rules.records(ledger, 2, 5)
        assert (first.x, first.y, first.source, following) == (
            {"load": 7, "span": 3.5},
            {"moment": 24.5},
            "added",
            None,
        )
        with pytest.raises(Conflict, match="run 2 has moment"):
            add(ledger, own.replace("24.5", "25"))
        with pytest.raises(InvalidRequest, match=r"`span` is 5\.0, outside its range"):
            add(ledger, own.replace("3.5", "5"))
        # The sequence goes on where it was, and they do not count towards `up_to`.
        (run,) = ask(ledger, 9, up_to=3)
        third = Design(generator="sobol", n=4, seed=3, inputs=BEAM["inputs"]).points()[2:3]
        assert (run.run, rules.status(ledger).added) == (4, 2)
        assert np.array_equal(points([run]), third)

    def test_placed_runs_follow_the_pilot(self, start):
        ledger = start(beam(goal={"threshold": 50, "pilot": 4}))
        tell(ledger, moments(ask(ledger, 4)))
        with pytest.raises(rules.PlacementDue) as due:
            ask(ledger, 3)
        placed = np.array([[15, 3.5], [14, 3.9], [16, 3.1]])
        for _ in range(2):
            rules.plan(ledger, placed, due.value.state.revision)
        assert ask(ledger, 5, again=True) == []
        assert rules.status(ledger).pending == 0
        assert np.array_equal(points(ask(ledger, 2)), placed[:2])
        with pytest.raises(rules.PlacementDue) as due:
            ask(ledger, 3)
        assert due.value.count == 2
        assert [one.run for one in ask(ledger, place=False) + ask(ledger)] == [7, 6]

    def test_a_new_stage_starts_its_own_sequence_once(self, ledger, reopen, monkeypatch):
        ask(ledger, 3)
        lattice, runs = Lattice(n=1 << 20, n_min=1, dimension=2, z=(1, 433_461)), []
        for count in (1, 6):
            rules.begin_stage(ledger, lattice)
            runs += ask(reopen(ledger), count)
        design = Design(generator=lattice, count=7, seed=4, inputs=BEAM["inputs"])
        assert [one.run for one in runs] == list(range(3, 10))
        assert np.array_equal(points(runs), design.points())
        monkeypatch.setattr(rules, "MAX_LATTICES", 1)
        with pytest.raises(PastLimit, match="may learn 1 lattices"):
            rules.begin_stage(ledger, lattice.model_copy(update={"z": (1, 3)}))

    def test_limits(self, ledger, monkeypatch):
        with pytest.raises(PastLimit, match="65,536 runs in one call"):
            ask(ledger, 10**9)
        monkeypatch.setattr(rules, "MAX_RUNS", 4)
        monkeypatch.setattr(rules, "MAX_CORRECTIONS", 1)
        ask(ledger, 4)
        for call in (lambda: ask(ledger), lambda: add(ledger, "load,span,moment\n7,3,1\n")):
            with pytest.raises(PastLimit, match="may have 4 runs"):
                call()
        for value in (1, 2):
            tell(ledger, {"run": 0, "moment": value}, correction=True)
        with pytest.raises(PastLimit, match="1 corrections"):
            tell(ledger, {"run": 0, "moment": 3}, correction=True)

    def test_many_writers_lose_nothing(self, ledger, reopen):
        def work(_):
            own, results = reopen(ledger), []
            for _ in range(5):
                results += moments(ask(own, 2))
                tell(own, results[-3:])
            return results

        with ThreadPoolExecutor(6) as pool:
            results = [one for part in pool.map(work, range(6)) for one in part]
        assert outputs(ledger) == {one["run"]: [one["moment"]] for one in results}
        assert counts(rules.status(ledger)) == (0, 60, 0)
