"""Limits from cgroups, which are laid out here as the kernel shows them."""

import psutil
import pytest
from proclimits import _cgroup, clear_cache

from lowdisc.backend.cpu import Cpu
from lowdisc.common import machine

GIB = 1 << 30
V1 = {
    "self": "4:memory:/slurm/job\n3:cpu,cpuacct:/slurm/job\n",
    "mounts": "1 0 0:1 / {0}/memory rw - cgroup cgroup rw,memory\n"
    "2 0 0:2 / {0}/cpu rw - cgroup cgroup rw,cpu,cpuacct\n",
    "memory/slurm/job/memory.limit_in_bytes": GIB,
    "memory/slurm/job/memory.usage_in_bytes": 0,
    "memory/slurm/job/memory.stat": "total_inactive_file 0",
    "cpu/slurm/job/cpu.cfs_quota_us": 50_000,
    "cpu/slurm/job/cpu.cfs_period_us": 100_000,
}
NESTED_V2 = {
    "self": "0::/slice/service\n",
    "mounts": "1 0 0:1 / {0}/v2 rw - cgroup2 cgroup2 rw\n",
    "v2/cgroup.controllers": "cpu memory",
    "v2/slice/memory.max": GIB,
    "v2/slice/memory.current": 0,
    "v2/slice/memory.stat": "inactive_file 0",
    "v2/slice/cpu.max": "50000 100000",
    "v2/slice/service/memory.max": "max",
    "v2/slice/service/memory.current": 0,
    "v2/slice/service/memory.stat": "inactive_file 0",
    "v2/slice/service/cpu.max": "max 100000",
}


def forget():
    for clear in (clear_cache, machine.cores.cache_clear, machine.memory.cache_clear):
        clear()


@pytest.mark.skipif(not psutil.LINUX, reason="cgroups are Linux's")
@pytest.mark.parametrize("files", [V1, NESTED_V2], ids=["v1", "nested v2"])
def test_threads_and_memory_follow_the_cgroup(files, tmp_path, monkeypatch, request):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(str(content).format(tmp_path))
    monkeypatch.setattr(_cgroup, "_PROC_SELF_CGROUP", tmp_path / "self")
    monkeypatch.setattr(_cgroup, "_PROC_SELF_MOUNTINFO", tmp_path / "mounts")
    monkeypatch.delenv("LOWDISC_THREADS", raising=False)
    forget()
    request.addfinalizer(forget)
    assert (Cpu().width, Cpu().total_memory()) == (1, GIB)
