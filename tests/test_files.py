import errno
import os

import pytest

from wsesim import InputError
from wsesim.files import atomic_write, check_writable, write_bytes


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "result"
    path.write_bytes(b"old")
    return path


def test_a_file_appears_only_when_whole(old):
    with atomic_write(old) as file:
        file.write(b"new")
        file.flush()
        assert old.read_bytes() == b"old"
    assert old.read_bytes() == b"new" and os.listdir(old.parent) == ["result"]


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space left"), InputError)],
)
def test_a_failure_keeps_the_old_file(old, failure, raised):
    with pytest.raises(raised), atomic_write(old) as file:
        file.write(b"new")
        raise failure
    assert old.read_bytes() == b"old" and os.listdir(old.parent) == ["result"]


def test_a_link_stays_a_link(old):
    link = old.with_name("link")
    link.symlink_to(old)
    with atomic_write(link) as file:
        file.write(b"new")
    assert link.is_symlink() and old.read_bytes() == b"new"


def test_a_pipe_is_written_directly(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    check_writable(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    with atomic_write(pipe) as file:
        file.write(b"new")
    assert os.read(reader, 10) == b"new" and pipe.is_fifo()
    os.close(reader)


def test_checking_leaves_no_trace(old):
    check_writable(old)
    check_writable(old.with_name("other"))
    assert old.read_bytes() == b"old" and os.listdir(old.parent) == ["result"]


@pytest.mark.parametrize("name", [".", "absent/result", "result/below", "x" * 300])
def test_an_unwritable_path_is_refused(old, name):
    with pytest.raises(InputError, match="cannot write"):
        check_writable(old.parent / name)


def test_only_old_drafts_are_discarded(old):
    stale, fresh = (old.with_name(f".wsesim-{name}.tmp") for name in ("stale", "fresh"))
    for path in (stale, fresh):
        path.touch()
    for path in (stale, old):
        os.utime(path, (0, 0))
    check_writable(old.with_name("other"))
    assert set(old.parent.iterdir()) == {old, fresh}


def test_a_private_file_stays_private(old):
    old.chmod(0o600)
    write_bytes(old, b"new")
    assert old.stat().st_mode & 0o777 == 0o600
