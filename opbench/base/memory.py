"""How much memory this process may still take, whichever of its limits is the nearest."""

from collections.abc import Iterator
from pathlib import Path

import psutil

MEMBERSHIPS = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")
# By the controller's name, which version 2 leaves empty: the files of the limit and of the usage,
# and the prefix of the lines of memory.stat.
CGROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def available_memory() -> int:
    """In bytes. A scheduler or a container limits a job by a cgroup, and `ulimit -v` by itself."""
    rooms = [psutil.virtual_memory().available]
    if psutil.LINUX:
        rooms += [*_room_in_cgroups(), *_room_in_address_space()]
    return int(max(0, min(rooms)))


def _room_in_address_space() -> Iterator[int]:
    process = psutil.Process()
    limit, _ = process.rlimit(psutil.RLIMIT_AS)
    if limit != psutil.RLIM_INFINITY:
        yield limit - process.memory_info().vms


def _room_in_cgroups() -> Iterator[int]:
    for line in MEMBERSHIPS.read_text().splitlines() if MEMBERSHIPS.exists() else []:
        _, controller, name = line.split(":", 2)
        if controller in CGROUP_FILES:
            group = Path(name.lstrip("/"))
            # Slurm limits an ancestor, and a container sees its own group as the root.
            for ancestor in (group, *group.parents):
                yield from _room_in(CGROUPS / controller / ancestor, *CGROUP_FILES[controller])


def _room_in(folder: Path, limit_file: str, usage_file: str, prefix: str) -> Iterator[int]:
    try:
        limit, usage = (int((folder / name).read_text()) for name in (limit_file, usage_file))
        counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
    except (OSError, ValueError):  # there is no such group here, or its limit is "max"
        return
    # The usage includes cached files, which the system drops when it needs to.
    cached = sum(int(counts.get(f"{prefix}{state}_file", 0)) for state in ("active", "inactive"))
    yield limit - usage + cached
