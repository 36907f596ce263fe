"""Runs the `sh` and `python` blocks of each page, in order, in an empty folder.

A block that a test cannot run, because it installs, serves or has placeholders, is marked `console`
or `python norun`.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.service import environment
from lowdisc import Client

ROOT = Path(__file__).parents[2]

_BLOCK = re.compile(r"^( *)```([^\n]*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
_SLOW = ("campaigns", "command-line", "fidelities", "inputs", "summaries")
_RUN = ("sh", "python")
_SHOWN = ("console", "python norun", "json", "yaml", "text", "mermaid", "math", "nginx", "ini", "")
_DEFAULT = re.compile(r"(http://)?(127\.0\.0\.1|localhost):8000")
# These would reach beyond the test's own service and folder.
_ELSEWHERE = re.compile(
    r"https?://|^\s*(docker|make|pip|git|ssh|sudo)\b|\blowdisc (serve|worker|keys|backup|restore)\b",
    re.MULTILINE,
)
_PRELUDE = """set -euo pipefail -a
curl() { command curl --fail-with-body --silent --show-error --noproxy '*' "$@"; }
source "$VARIABLES"
"""


def blocks(page):
    """The line, the language and the code of each."""
    text = page.read_text()
    for match in _BLOCK.finditer(text):
        code = re.sub(rf"(?m)^{match[1]}", "", match[3])
        yield text.count("\n", 0, match.start()) + 1, match[2], code


PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def run_page(page, url, folder):
    """Shell variables and Python names carry over from block to block."""
    variables, names = folder / ".variables", {"__name__": "__main__"}
    variables.touch()
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    own = {
        "PATH": path,
        "LOWDISC_URL": url,
        "LOWDISC_DATA_DIR": str(folder / ".data"),
        "VARIABLES": variables,
    }
    runnable = [block for block in blocks(page) if block[1] in _RUN]
    for line, _, code in runnable:
        if found := _ELSEWHERE.search(_DEFAULT.sub("", code)):
            pytest.fail(f"{page.name}:{line}: a test cannot run {found[0]!r}; mark the block `console`")
    for line, language, code in runnable:
        code = _DEFAULT.sub(url, code)
        if language == "python":
            exec(compile("\n" * line + code, page, "exec"), names)
            continue
        script = f'{_PRELUDE}{code}\nexport -p > "$VARIABLES"'
        done = subprocess.run(
            ["bash", "-c", script],
            env=environment() | own,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=300,
        )
        if done.returncode:
            said = (done.stdout[-1000:] + done.stderr[-2000:]).decode(errors="replace")
            pytest.fail(f"{page.name}:{line}: exit status {done.returncode}\n{said}")


@pytest.fixture
def reader(client, running, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOWDISC_URL", running.url)
    monkeypatch.delenv("LOWDISC_KEY", raising=False)
    with Client() as reader:
        yield reader


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[pytest.mark.slow] * (page.stem in _SLOW))
        for page in PAGES
        if any(block[1] in _RUN for block in blocks(page))
    ],
    ids=lambda page: page.name,
)
def test_a_page_runs(page, reader, tmp_path):
    earlier = {job["id"] for job in reader.search("jobs", limit=1000)}
    run_page(page, reader.transport.url, tmp_path)
    # A failed job is a 200 to curl.
    for job in list(reader.search("jobs", limit=1000)):
        if job["id"] not in earlier and job["state"] not in ("succeeded", "cancelled"):
            reader.wait(job["id"], timeout=120)


def test_no_block_escapes_by_another_spelling():
    odd = [
        (page.name, *block[:2]) for page in PAGES for block in blocks(page) if block[1] not in _RUN + _SHOWN
    ]
    assert not odd


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("curl http://127.0.0.1:8000/v1/generators/missing | cat", "exit status 22"),
        ("false\ntrue", "exit status 1"),
        ("make nothing", "mark the block"),
    ],
)
def test_a_broken_page_fails(code, words, reader, tmp_path):
    (tmp_path / "page.md").write_text(f"```sh\n{code}\n```\n")
    with pytest.raises(pytest.fail.Exception, match=words):
        run_page(tmp_path / "page.md", reader.transport.url, tmp_path)
