"""How many processes start by default."""

import os

import psutil
import pytest
from django.db import connection

from config.launcher.capacity import Capacity, usable_cores, usable_memory
from config.launcher.postgres import connection_limit

GIB = 1 << 30


@pytest.mark.parametrize(
    ("cores", "memory", "connections", "web_processes", "job_workers"),
    [
        (1, 8 * GIB, 200, 1, 2),
        (2, 1.5 * GIB, 200, 2, 2),
        (6, 16 * GIB, 200, 6, 3),
        (64, 256 * GIB, 200, 8, 4),
        (64, 2 * GIB, 200, 2, 2),
        (64, 0.5 * GIB, 200, 1, 2),
        (64, 256 * GIB, 100, 4, 4),
        (64, 256 * GIB, 15, 1, 4),
    ],
)
def test_the_scarcest_resource_decides(cores, memory, connections, web_processes, job_workers):
    capacity = Capacity(cores, int(memory), connections)
    assert (capacity.web_processes, capacity.job_workers) == (web_processes, job_workers)


@pytest.mark.parametrize(
    ("membership", "files", "cores", "gibibytes"),
    [
        (None, {}, 16, 64),
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, 16, 64),
        ("0::/", {"cpu.max": "250000 100000", "memory.max": 2 * GIB}, 3, 2),
        ("0::/", {"cpu.max": "3200000 100000", "memory.max": 128 * GIB}, 16, 64),
        (
            "0::/team.slice/recollect.service",
            {
                "team.slice/cpu.max": "50000 100000",
                "team.slice/recollect.service/cpu.max": "400000 100000",
                "team.slice/recollect.service/memory.max": GIB,
            },
            1,
            1,
        ),
        (
            "4:memory:/docker/1f\n2:cpu,cpuacct:/docker/1f",
            {
                "cpu/cpu.cfs_quota_us": 200000,
                "cpu/cpu.cfs_period_us": 100000,
                "memory/memory.limit_in_bytes": 4 * GIB,
            },
            2,
            4,
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, 16, 64),
    ],
    ids=["none", "unlimited", "container", "generous", "nested", "version 1", "1, unlimited"],
)
def test_a_control_groups_limits_count(tmp_path, monkeypatch, membership, files, cores, gibibytes):
    memory = psutil.virtual_memory()._replace(total=64 * GIB)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(16)), raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 16)
    contents = {f"sys/fs/cgroup/{name}": value for name, value in files.items()}
    for name, value in (contents | {"proc/self/cgroup": membership} if membership else {}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")

    assert (usable_cores(tmp_path), usable_memory(tmp_path)) == (cores, gibibytes * GIB)


def test_a_limit_on_the_user_or_the_database_counts(db):
    assert connection_limit(connection) == 200
    with connection.cursor() as cursor:
        cursor.execute("ALTER DATABASE recollect CONNECTION LIMIT 60")
        assert connection_limit(connection) == 60
        cursor.execute("ALTER ROLE SESSION_USER CONNECTION LIMIT 40")
        assert connection_limit(connection) == 40
