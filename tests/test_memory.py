from pathlib import Path

import pytest

from opbench.base import memory
from support import memory_capped


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/slurm/job/step",
            {
                "slurm/job/memory.max": "5000",
                "slurm/job/memory.current": "3000",
                "slurm/job/memory.stat": "anon 2300\nactive_file 200\ninactive_file 500",
                "slurm/job/step/memory.max": "max",
                "slurm/job/step/memory.current": "3000",
            },
        ),
        (
            "5:cpu,cpuacct:/docker/a\n4:memory:/docker/a",
            {
                "memory/memory.limit_in_bytes": "5000",
                "memory/memory.usage_in_bytes": "3000",
                "memory/memory.stat": "inactive_file 1\ntotal_inactive_file 700",
            },
        ),
    ],
    ids=["a Slurm job, version 2", "a container, version 1"],
)
def test_a_cgroup_limits_the_memory_and_its_cached_files_count_as_free(
    membership, files, monkeypatch
):
    for name, text in (files | {"membership": membership}).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text + "\n")
    monkeypatch.setattr(memory, "MEMBERSHIPS", Path("membership"))
    monkeypatch.setattr(memory, "CGROUPS", Path())
    assert memory.available_memory() == 2700


@memory_capped()
def test_a_limit_on_the_address_space_limits_the_memory():
    assert memory.available_memory() <= 2**31 + 2**24
