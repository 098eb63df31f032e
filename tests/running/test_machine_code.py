import errno
import os

import pytest

from analyzer.policy.policy import load_policy
from analyzer.running import compiled, machine_code
from tests.support import steady, workload


def double(number):
    return 2 * number


def run(folder):
    """The answer, and whether it came from kept code."""
    kernel = machine_code.kept_in(folder, double)
    machine_code.prepare(kernel, folder, (21,))
    return kernel(21), bool(kernel.stats.cache_hits)


def flipped(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize("pattern", ["*/*.nbc", "*/*.nbi", machine_code.CHECKSUM])
@pytest.mark.parametrize("damage", [lambda content: b"", lambda content: content[:40], flipped])
def test_damaged_code_is_compiled_again_and_then_kept(tmp_path, pattern, damage):
    run(tmp_path)
    [path] = tmp_path.glob(pattern)
    path.write_bytes(damage(path.read_bytes()))
    assert not machine_code.is_sound(tmp_path)
    assert [run(tmp_path), run(tmp_path)] == [(42, False), (42, True)]


def test_code_that_cannot_be_kept_still_runs(monkeypatch, tmp_path):
    def full(*paths):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "file").touch()
    assert run(tmp_path / "file/folder") == (42, False)
    monkeypatch.setattr(os, "replace", full)
    assert run(tmp_path) == (42, False)
    assert not machine_code.is_sound(tmp_path)


def idle(
    threads,
    steps,
    results,
    tariffs,
    fits,
    bills,
    lists,
    rules,
    work,
    totals,
    tallies,
    failed,
    logs,
    events,
    usage,
):
    pass


def test_a_run_uses_the_very_code_that_was_checked(monkeypatch, tmp_path):
    kernel = machine_code.kept_in(tmp_path, idle)
    monkeypatch.setattr(compiled, "_kernel", lambda: kernel)
    monkeypatch.setattr(compiled, "_cache_folder", lambda: tmp_path)
    compiled.run_compiled(workload(steady(1)).job([load_policy("none")]))
    assert len(kernel.signatures) == 1
    assert machine_code.is_sound(tmp_path)
