"""Safe writing into `out=`: a lock on the folder, drafts of several files, and atomic files.

Every name that this module makes or removes on its own starts with `.hrl-`.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from hrl.errors import InputError
from hrl.runtime.checks import LOCK_FILE, is_lock

_OURS = ".hrl-"
_DRAFT = ".hrl-draft"  # holds files that are still being written
_READY = ".hrl-ready"  # a complete draft, whose files are being moved into place


class WriteError(OSError):
    """A failed write, with a message that names the file."""


class FolderInUse(InputError):
    """Another process holds the lock of a folder."""


@contextmanager
def locked_folder(folder: Path, trust: bool = False) -> Iterator[None]:
    """Hold the folder's lock, which ends with the process. An unused folder is removed again.

    It first tidies up after a process that was killed there: see `Draft`. Before that, it
    refuses links that would lead a write elsewhere: see `check_links`.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} exists and is not an empty folder; name another")
    is_used = any(os.path.lexists(folder / name) for name in ("run.json", "study.log", _READY))
    check_links(folder, trust or not is_used)  # in any other folder, a command needs it empty
    new = [one for one in (folder, *folder.parents) if not one.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    may_tidy, lock = _may_tidy(folder), filelock.FileLock(folder / LOCK_FILE, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise FolderInUse(f"another process is at work in {folder}") from None
    try:
        if may_tidy:
            _move_into_place(folder)
            shutil.rmtree(folder / _DRAFT, ignore_errors=True)
        yield
    finally:
        if may_tidy:
            shutil.rmtree(folder / _DRAFT, ignore_errors=True)
        with suppress(OSError):
            (folder / LOCK_FILE).unlink()
        lock.release()
        with suppress(OSError):
            for one in new:
                one.rmdir()


def _may_tidy(folder: Path) -> bool:
    """Drafts that are there already count as ours only beside a run, or a lock that was left."""
    if not any((folder / name).exists() for name in (_DRAFT, _READY)):
        return True
    holds_run = any((one / "run.json").exists() for one in (folder, folder / _READY))
    return holds_run or any(map(is_lock, folder.iterdir()))


def check_links(folder: Path, trust: bool) -> None:
    """Refuse a folder, which may be a stranger's, in which a link could lead a write elsewhere.

    With `trust` a link may lead anywhere. But none may have a name of ours, or lie in a draft.
    """
    root = Path(os.path.realpath(folder))
    for parent, folders, files in os.walk(folder):
        for link in filter(Path.is_symlink, (Path(parent, name) for name in (*folders, *files))):
            if any(name.startswith(_OURS) for name in link.relative_to(folder).parts):
                raise InputError(f"{link} is a link, where hrl keeps files of its own; remove it")
            if not trust and not Path(os.path.realpath(link)).is_relative_to(root):
                raise InputError(
                    f"{link} is a link to a place outside {folder}, where files could be "
                    "overwritten. Remove it, or say trust=true if it is your own"
                )
        if trust:  # no need to go through all of a large folder
            folders[:] = [one for one in folders if one.startswith(_OURS) or parent != str(folder)]


class Draft:
    """A hidden folder in a `locked_folder`, whose files appear there all together or not at all.

    Attributes:
        folder: where to write. It is the hidden one until `publish`, and then `out` itself.
    """

    def __init__(self, out: Path) -> None:
        self._out, self.folder = out, out / _DRAFT
        self.folder.mkdir()

    def publish(self) -> None:
        """Move the files into `out`, over those of the same names."""
        if self.folder != self._out:
            self.folder.rename(self._out / _READY)
            self.folder = self._out
            _move_into_place(self._out)


def _move_into_place(out: Path) -> None:
    ready = out / _READY
    if not ready.is_dir():
        return
    for parent, _, names in os.walk(ready):
        for file in (Path(parent, name) for name in names):
            target = out / file.relative_to(ready)
            with naming_write_errors(target):
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(file, target)
    shutil.rmtree(ready)


@contextmanager
def naming_write_errors(file: Path) -> Iterator[None]:
    """Turn an `OSError` into a `WriteError` that names `file`, by the path that it is to have."""
    try:
        yield
    except WriteError:
        raise
    except OSError as error:
        shown = Path(*(part for part in file.parts if part != _DRAFT))
        raise WriteError(f"cannot write {shown}: {error.strerror or error}") from error


@contextmanager
def atomic_file(file: Path) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `file` once it is on disk."""
    partial = file.with_name(f".hrl-partial.{file.name}")
    try:
        with naming_write_errors(file):
            file.parent.mkdir(parents=True, exist_ok=True)
            partial.unlink(missing_ok=True)  # or a link of that name would be written through
            yield partial
            with partial.open("r+b") as stream:
                os.fsync(stream.fileno())
            partial.replace(file)
    finally:
        with suppress(OSError):
            partial.unlink()


def write_whole(file: Path, content: bytes | memoryview) -> None:
    """Write a file so that it is never there in part."""
    with atomic_file(file) as partial:
        partial.write_bytes(content)
