import os
import subprocess
import sys

import pytest

from jaxrl.cli import cache


def test_the_entries_that_were_used_longest_ago_go(tmp_path):
    for name, (read, written) in {"a": (50, 10), "b": (20, 20), "c": (30, 30)}.items():
        (file := tmp_path / f"{name}-cache").write_bytes(bytes(100))
        os.utime(file, (read, written))
    (tmp_path / "notes").write_bytes(bytes(1000))
    cache.prune(tmp_path, 250)
    assert sorted(x.name for x in tmp_path.iterdir()) == ["a-cache", "c-cache", "notes"]


@pytest.mark.slow
def test_damaged_entries_heal_without_a_word(tmp_path):
    def solve():
        environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
        environment.pop("JAX_COMPILATION_CACHE_DIR", None)
        command = [sys.executable, "-m", "jaxrl.cli", "solve", "frozenlake"]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)

    first, files = solve(), sorted(tmp_path.glob("jaxrl/*-cache"))
    assert len(files) >= 2
    for index, file in enumerate(files):
        file.write_bytes(file.read_bytes()[: 100 * index])
    again = solve()
    assert (again.stdout, again.stderr) == (first.stdout, "")
    assert all(map(cache._is_intact, files))
