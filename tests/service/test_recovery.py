"""Starting on a log that a power cut has torn, or that is damaged further in."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from benchmarks.service import run
from lowdisc.errors import Unavailable
from lowdisc.generators import Lattice
from lowdisc_workers.runtime import append_log
from lowdisc_workers.runtime.repair import repair
from lowdisc_workers.store import catalogue, keys
from lowdisc_workers.store.database import connect
from lowdisc_workers.store.limits import usage
from lowdisc_workers.store.resources import Store
from tests.service.support import bare_redis, eventually

RULES = [Lattice(n=101, dimension=2, z=(1, z)) for z in (2, 3, 4, 5)]


def resp(*words):
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)


SINGLE = resp(b"SET", b"torn", b"a value\r\nwith \0 in it")
TRANSACTION = resp(b"MULTI") + SINGLE + resp(b"INCR", b"count") + resp(b"EXEC")


def log_file(data_dir, kind):
    return next(data_dir.glob(f"redis/appendonlydir/*{kind}*"))


def stored_rules(data_dir):
    with bare_redis(data_dir) as url, connect(url) as redis:
        store = Store(redis)
        manifests = list(store.scan(catalogue.GENERATORS))
        assert usage(redis)[0] == sum(manifest.size for manifest in manifests)
        assert not redis.exists("torn")
        return [catalogue.load(store, manifest.ref.id) for manifest in reversed(manifests)]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """A store with two rules in the log's base, and two after it."""
    data_dir = tmp_path_factory.mktemp("whole")
    with bare_redis(data_dir) as url, connect(url) as redis:
        keys.create(redis, "ada", "admin")
        for number, rule in enumerate(RULES):
            if number == 2:
                redis.bgrewriteaof()
                eventually(lambda: not redis.info("persistence")["aof_rewrite_in_progress"])
            Store(redis).put(catalogue.imported(rule))
    eventually(lambda: len(list(data_dir.glob("redis/appendonlydir/*"))) == 3)
    return data_dir


@pytest.fixture
def data_dir(whole, tmp_path):
    return Path(shutil.copytree(whole, tmp_path / "a lab's data"))


@pytest.fixture(params=["installed", "bundled"])
def _either_server(request, monkeypatch):
    if request.param == "bundled":
        monkeypatch.setenv("PATH", "")


@pytest.mark.parametrize("write", [SINGLE, TRANSACTION], ids=["command", "transaction"])
def test_a_write_torn_at_any_byte_is_cut_off(data_dir, write, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)
    file = log_file(data_dir, "incr")
    acknowledged = file.read_bytes() + write
    for written in range(len(write)):
        for zeros in (0, len(write) - written, 4096):
            file.write_bytes(acknowledged + write[:written] + bytes(zeros))
            append_log.recover(data_dir / "redis")
            assert file.read_bytes() == acknowledged


@pytest.mark.usefixtures("_either_server")
@pytest.mark.parametrize("end", [bytes(5000), SINGLE[:-9] + bytes(9), TRANSACTION[:-6]])
def test_a_torn_log_opens_and_is_kept_aside(data_dir, end, caplog):
    file = log_file(data_dir, "incr")
    file.write_bytes(torn := file.read_bytes() + end)
    assert stored_rules(data_dir) == RULES
    (copy,) = data_dir.glob("redis/damaged/*/*")
    assert copy.read_bytes() == torn
    assert str(copy) in caplog.text


def test_a_short_disk_keeps_only_the_torn_end(data_dir, monkeypatch):
    file, space = log_file(data_dir, "incr"), shutil.disk_usage(data_dir)
    file.write_bytes(file.read_bytes() + SINGLE[:9])
    monkeypatch.setattr(shutil, "disk_usage", lambda _: space._replace(free=100))
    append_log.recover(data_dir / "redis")
    assert [copy.read_bytes() for copy in data_dir.glob("redis/damaged/*/*")] == [SINGLE[:9]]


def first_document(content):
    return re.search(rb"\$\d+\r\n(?=[^\r]*\"z\":)", content)


def zeros_in_a_rule(content):
    at = first_document(content).start()
    return content[:at] + bytes(20) + content[at + 20 :]


def a_length_past_the_end(content):
    found = first_document(content)
    return content[: found.start()] + b"$99999999\r\n" + content[found.end() :]


@pytest.mark.usefixtures("_either_server")
@pytest.mark.parametrize(
    ("kind", "harm", "kept"),
    [
        ("incr", a_length_past_the_end, 3),
        ("incr", lambda content: content.replace(b"ZADD", b"ZADX", 1), 3),
        ("base", zeros_in_a_rule, 3),
        ("manifest", lambda content: b"", 4),
    ],
)
def test_damage_further_in_is_refused_until_it_is_repaired(data_dir, kind, harm, kept):
    file = log_file(data_dir, kind)
    file.write_bytes(damaged := harm(file.read_bytes()))
    with pytest.raises(Unavailable, match="lowdisc repair"):
        stored_rules(data_dir)
    assert (repair(data_dir).damaged_files / file.name).read_bytes() == damaged
    rules = stored_rules(data_dir)
    assert len(rules) == kept
    assert all(rule in RULES for rule in rules)


def test_the_message_of_a_service_that_cannot_start_has_the_command(data_dir):
    file = log_file(data_dir, "base")
    file.write_bytes(file.read_bytes().replace(b'"role"', bytes(6)))
    with pytest.raises(RuntimeError, match="damaged") as raised:
        run("serve", "--port", 0, "--data-dir", data_dir)
    run(*shlex.split(re.search("`lowdisc (repair.*?)`", str(raised.value))[1]))
    assert stored_rules(data_dir) == RULES
