import subprocess
import sys

import pytest

from lowdisc.campaigns import rules
from lowdisc.campaigns.campaign import Campaign
from lowdisc.campaigns.folder import JOURNAL, FolderLedger
from lowdisc.errors import Conflict, InvalidRequest, LowdiscError, NotFound
from tests.campaigns.contract import LedgerContract
from tests.campaigns.support import BEAM, ask, beam, moments, outputs, tell

_WRITER = """
import sys
from lowdisc.campaigns.campaign import Campaign
campaign = Campaign(sys.argv[1])
for run in range(int(sys.argv[2]), 4000, 2):
    campaign.tell({"run": run, "moment": run / 2})
    print(run, flush=True)
"""


class TestFolder(LedgerContract):
    @pytest.fixture
    def start(self, tmp_path):
        return lambda settings: FolderLedger(tmp_path / "beam", settings)

    @pytest.fixture
    def reopen(self):
        return lambda ledger: FolderLedger(ledger.folder)


def test_what_was_acknowledged_survives_killed_writers(tmp_path):
    ledger = FolderLedger(tmp_path, beam())
    ask(ledger, 4000)
    commands = ([sys.executable, "-c", _WRITER, tmp_path, first] for first in "01")
    writers = [subprocess.Popen(command, stdout=subprocess.PIPE) for command in commands]
    lines = [writer.stdout.readline() for writer in writers for _ in range(20)]
    for writer in writers:
        writer.kill()
        lines += writer.communicate()[0].split()
    stored = outputs(FolderLedger(tmp_path))
    assert {int(line): [int(line) / 2] for line in lines}.items() <= stored.items()
    assert rules.status(ledger).done == len(stored)


def test_a_half_written_change_counts_for_nothing(tmp_path):
    ledger = FolderLedger(tmp_path, beam())
    results = moments(ask(ledger, 30))
    tell(ledger, results[1:])
    (tmp_path / JOURNAL).write_bytes((tmp_path / JOURNAL).read_bytes()[:-1])
    assert tell(FolderLedger(tmp_path), results[:1]).done == 1
    assert list(outputs(FolderLedger(tmp_path))) == [0]


@pytest.mark.parametrize("harm", [lambda lines: lines[::2], lambda lines: [lines[0], b"{}\n", lines[2]]])
def test_a_damaged_journal_is_not_read_past(tmp_path, harm):
    ledger = FolderLedger(tmp_path, beam())
    for _ in range(3):
        ask(ledger)
    (tmp_path / JOURNAL).write_bytes(b"".join(harm((tmp_path / JOURNAL).read_bytes().splitlines(True))))
    with pytest.raises(LowdiscError, match="damaged at line 2"):
        Campaign(tmp_path).status()


def test_a_campaign_opens_with_its_own_settings_only(tmp_path):
    with pytest.raises(NotFound, match="holds no campaign"):
        Campaign(tmp_path)
    correlated = BEAM | {"correlation": [["load", "span", 0.3]]}
    Campaign(tmp_path, **correlated).ask(2)
    assert Campaign(tmp_path, **correlated).status().pending == Campaign(tmp_path).status().pending == 2
    for field, value in {"seed": 4, "outputs": ["stress"], "correlation": None}.items():
        with pytest.raises(Conflict, match=f"^{field}: "):
            Campaign(tmp_path, **correlated | {field: value})


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"outputs": ["load"]}, "`load` names two columns"),
        ({"outputs": ["Run"]}, "kept for the runs' numbers"),
        ({"outputs": ["a\nb"]}, "printable"),
        ({"outputs": ["a", "b"], "goal": {"threshold": 1}}, "goal.output: must be one of the outputs, a, b"),
    ],
)
def test_bad_settings_leave_no_folder(tmp_path, fields, words):
    with pytest.raises(InvalidRequest, match=words):
        Campaign(tmp_path / "new", **BEAM | fields)
    assert not (tmp_path / "new").exists()
