"""Draws that are written as they come, and runs that are cut short."""

import resource
import signal
import subprocess
import sys
import tracemalloc
import zipfile

import numpy as np
import pytest

from isinglass import ModelError, TooLarge
from isinglass.core.results import Draws
from isinglass.formats import DrawWriter, archive, load, read_blocks, read_states, save

STATES = np.random.default_rng(0).choice(np.int8([-1, 1]), (1000, 7))
LABELS = tuple("abcdefg")
REPORT = Draws(STATES[:0], LABELS, False, "certified", "glauber", delta=1e-3)


def writer(path, fingerprint="job", resume=False):
    return DrawWriter(path, LABELS, False, len(STATES), fingerprint, resume)


def complete(stream):
    for first in range(stream.done, len(STATES), 300):
        stream.append(STATES[first : first + 300])
    assert np.array_equal(stream.finish(REPORT).states, STATES)


@pytest.mark.parametrize("name", ["d.npz", "d.csv", "d.tsv.gz", "d.json"])
def test_a_streamed_file_holds_what_save_writes(tmp_path, name):
    complete(writer(path := tmp_path / name))
    assert list(tmp_path.iterdir()) == [path]
    save(Draws(**REPORT.to_dict() | {"states": STATES}), whole := tmp_path / f"whole-{name}")
    if name == "d.npz":
        with zipfile.ZipFile(path) as opened, np.load(path) as arrays:
            assert opened.testzip() is None
            assert np.array_equal(arrays["states"], STATES)
        np.testing.assert_equal(load(path).to_dict(), load(whole).to_dict())
    else:
        assert path.read_bytes() == whole.read_bytes()


def test_a_suspended_run_opens_and_goes_on(file):
    stream = writer(path := file("old", "d.npz"))
    assert len(load(stream.suspend())) == 0
    stream.append(STATES[:123])
    assert np.array_equal(load(stream.suspend(REPORT)).states, STATES[:123])
    assert path.read_text() == "old"
    with pytest.raises(ModelError, match="only 123 of the 1,000"):
        stream.finish(REPORT)
    assert DrawWriter.fingerprint_at(path) == "job"
    stream = writer(path, resume=True)
    assert stream.done == 123
    complete(stream)
    assert np.array_equal(read_states(path), STATES)


def test_a_full_disk_loses_only_the_last_block(tmp_path):
    stream = writer(path := tmp_path / "d.npz")
    stream.append(STATES[:100])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(ModelError) as caught:
            stream.append(-STATES[100:])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "cannot write" in str(caught.value)
    stream = writer(path, resume=True)
    assert stream.done == 100
    complete(stream)
    assert np.array_equal(load(path).states, STATES)


KILLED = """
import itertools, os, signal, sys
import numpy as np
from isinglass.formats import DrawWriter

states, sync = np.load(sys.argv[1]), os.fsync
for moment in range(1, 9):
    if not os.fork():
        calls = itertools.count(1)
        os.fsync = lambda fd: sync(fd) if next(calls) < moment else os.kill(os.getpid(), 9)
        stream = DrawWriter(f"{moment}.npz", tuple("abcdefg"), False, 1000, "job")
        for block in np.split(states, [300, 600]):
            stream.append(block)
        stream.suspend()
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


def test_a_kill_at_each_step(tmp_path):
    np.save(tmp_path / "states.npy", STATES)
    command = [sys.executable, "-W", "ignore", "-c", KILLED, "states.npy"]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert ended.stdout.split() == [str(-signal.SIGKILL)] * 8
    for moment, done in enumerate([0, 0, 0, 300, 300, 600, 600, 1000], 1):
        stream = writer(path := tmp_path / f"{moment}.npz", resume=True)
        assert stream.done == done
        complete(stream)
        assert np.array_equal(load(path).states, STATES)


def test_other_jobs_and_damage_are_refused(tmp_path):
    stream = writer(path := tmp_path / "d.npz")
    stream.append(STATES[:10])
    for resume in (False, True):
        with pytest.raises(ModelError, match=r"10 draws from another model.*another release"):
            writer(path, "other", resume)
    with pytest.raises(ModelError, match="does not fit"):
        stream.append(STATES)
    stream.partial.write_bytes(stream.partial.read_bytes()[:-1])
    with pytest.raises(ModelError, match="does not match its checkpoint"):
        writer(path, resume=True)
    assert writer(path).done == 0


def test_draws_that_the_disk_cannot_hold(tmp_path):
    with pytest.raises(TooLarge, match="of the disk"):
        DrawWriter(tmp_path / "d.npz", range(10**6), False, 10**12, "job")
    assert not list(tmp_path.iterdir())


def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "_MAPPED_FROM", 10**6)
    block, path = np.tile(STATES, (1, 100)), tmp_path / "d.npz"
    tracemalloc.start()
    try:
        stream = DrawWriter(path, range(700), False, 20_000, "job")
        for _ in range(20):
            stream.append(block)
        stream.finish(REPORT)
        same = [np.array_equal(rows, block) for rows in read_blocks(path, rows=1000)]
        states = load(path).states
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert same == [True] * 20 and np.array_equal(states[-1000:], block)
    assert peak < states.nbytes / 3
