"""A Redis that hides its configuration, as managed ones do."""

import pytest

from lowdisc.errors import Unavailable
from lowdisc_workers.store.database import check


def test_the_refusal_claims_only_what_redis_shows(redis, monkeypatch):
    redis.config_set("appendonly", "no")
    redis.execute_command("ACL", "SETUSER", "default", "-config")
    with pytest.raises(Unavailable, match=r"keeps no append-only file.*hides its conf.*embedded") as raised:
        check(redis)
    assert "appendonly yes" not in str(raised.value)
    monkeypatch.setattr(redis, "info", lambda: {"redis_version": "7.2.0"})
    with pytest.raises(Unavailable, match="reports no append-only file"):
        check(redis)


def test_a_setting_that_is_left_out_is_not_taken_for_a_wrong_one(redis, monkeypatch, caplog):
    monkeypatch.setattr(redis, "config_get", lambda _: {})
    check(redis)
    assert "hides its configuration" in caplog.text
