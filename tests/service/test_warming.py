from filelock import FileLock

from lowdisc_workers.runtime.warming import LOCKS, warm_up


def test_a_process_goes_on_while_another_compiles_and_comes_back(tmp_path, monkeypatch):
    monkeypatch.setenv(LOCKS, str(tmp_path))
    done = []

    def warmer(module):
        def warm(_):
            done.append(module)

        warm.__module__ = module
        return warm

    steps = warm_up([warmer("taken"), warmer("free")], "cpu")
    with FileLock(tmp_path / "taken.cpu"):
        for _ in range(4):
            next(steps)
    assert done == ["free"]
    list(steps)
    assert done == ["free", "taken"]
