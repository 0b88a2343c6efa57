"""`StudyLog`, the file through which the jobs of a search share Optuna's study."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import filelock

from experiments.runs.safe_writing import naming_write_errors
from hrl.errors import InputError
from hrl.runtime.checks import LOCK_FILE

STUDY_NAME = "hrl"
_START = b'{"op_code":0,'


class StudyLog:
    """A backend for Optuna's `JournalStorage`, with one record a line. Use it under its `lock`.

    Optuna's own backend writes the same lines. But its lock is a symbolic link and covers only
    one write, and it cannot go on after a line that a full disk or a kill has torn. Such a
    record has never taken effect, so it is skipped here.

    Attributes:
        file: the log.
        lock: it ends with its process.
    """

    def __init__(self, out: Path) -> None:
        self.file = out / "study.log"
        self.lock = filelock.FileLock(out / f"{LOCK_FILE}.study.log")
        self._records: list[dict[str, Any]] = []
        self._bytes_read = 0

    def check_is_ours(self) -> None:
        """Refuse another file of this name, to which a search would append."""
        start = self.file.read_bytes()[: len(_START)]
        starts_well = _START.startswith(start.split(b"\n")[0])
        first = self.read_logs(0)[:1]
        if not starts_well or any(one.get("study_name") != STUDY_NAME for one in first):
            raise InputError(f"{self.file} is not the log of a search; name another folder")

    def read_logs(self, log_number_from: int) -> list[dict[str, Any]]:
        with suppress(FileNotFoundError), self.file.open("rb") as stream:
            stream.seek(self._bytes_read)
            for line in stream:
                with suppress(ValueError):
                    self._records += [json.loads(line)] * line.startswith(b"{")
            self._bytes_read = stream.tell()
        return self._records[log_number_from:]

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        lines = "".join(json.dumps(one, separators=(",", ":")) + "\n" for one in logs)
        with naming_write_errors(self.file), self.file.open("a+b") as stream:
            stream.seek(max(0, stream.tell() - 1))
            is_torn = stream.read(1) not in (b"", b"\n")
            stream.write(b"\n" * is_torn + lines.encode())
            stream.flush()
            os.fsync(stream.fileno())
