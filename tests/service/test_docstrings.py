"""The examples in the library's docstrings are run. Those of the client get a service."""

import doctest
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): text
    for path in sorted((ROOT / "lowdisc").rglob("*.py"))
    if ">>> " in (text := path.read_text())
}
OF_THE_CLIENT = [name for name, text in SOURCES.items() if "Client(" in text]


def run_examples(name):
    failed, attempted = doctest.testmod(import_module(name), optionflags=doctest.ELLIPSIS)
    assert attempted
    assert not failed


@pytest.mark.parametrize("name", [name for name in SOURCES if name not in OF_THE_CLIENT])
def test_the_librarys_examples(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(name)


@pytest.mark.parametrize("name", OF_THE_CLIENT)
def test_the_clients_examples(name, client, running, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOWDISC_URL", running.url)
    monkeypatch.delenv("LOWDISC_KEY", raising=False)
    run_examples(name)
