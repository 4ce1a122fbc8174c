"""The build cache: a key leads to a record, and the record to a file named by its content.

Every file appears by an atomic rename and is checked against a digest when read, so concurrent
builds need no lock, and a damaged entry is a miss, as is a record in another format.
Records are pickles and files are run, so a cache that another user could have written is never
read.
"""

from __future__ import annotations

import fcntl
import os
import pickle
import re
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from polylift.diagnostics import CompileError
from polylift.driver.dependencies import Dependencies, digest
from polylift.driver.options import UsageError
from polylift.driver.outputs import write_atomically

_DEFAULT_LIMIT = "2G"
_SHARDS = 16  # a store trims only its own shard
_TRIMS_IN_A_TURNOVER = 32  # on average, while as much is written to a shard as it may hold
_BLOCK_BYTES = 4096  # what the smallest file takes
_IN_USE_SECONDS = 3600  # a running build may still need a file that it touched this recently
_FORMAT = b"polylift record 1\n"  # then the digest of a pickle, and that pickle
_DIGEST_LENGTH = len(digest())
_PRIVATE_FOLDER, _PROGRAM, _RECORD = 0o700, 0o755, 0o644  # modes, whatever the umask allows


@dataclass(frozen=True)
class Entry:
    path: Path
    details: Any = None


@dataclass(frozen=True)
class Cache:
    folder: Path
    limit: int  # in bytes

    @staticmethod
    def open() -> Cache:
        """The user's cache, or one among the temporary files if that cannot be used."""
        if not (chosen := os.environ.get("POLYLIFT_CACHE_DIR")):
            import platformdirs

            chosen = platformdirs.user_cache_dir("polylift")
        folder = Path(chosen).absolute()
        if objection := _objection(folder):
            folder = _private_temporary_folder()
            _warn_once(f"{objection} the cache '{chosen}'; using '{folder}'")
        return Cache(folder, _size_limit())

    def lookup(self, key: str) -> Entry | None:
        record = self._path(key, "record")
        try:
            with record.open("rb") as file:
                if _others_can_write(os.fstat(file.fileno())):
                    return None
                data = file.read()
            payload = data[len(_FORMAT) + _DIGEST_LENGTH :]
            if data != _framed(payload):
                return None
            content, dependencies, details = pickle.loads(payload)
            path = self._path(content, "data")
            for used in (record, path):
                os.utime(used)  # before the test, so that no trim takes it afterwards
            if not dependencies.unchanged() or digest(path.read_bytes()) != content:
                return None
        except (OSError, AttributeError, ImportError):  # these two: a class of another release
            return None
        return Entry(path, details)

    def store(
        self, key: str, data: bytes, dependencies: Dependencies | None, details: object = None
    ) -> Entry:
        """Keep `data`. With no `dependencies` it is kept for this build only."""
        content = digest(data)
        path = self._path(content, "data")
        try:
            self._write(path, data, _PROGRAM)
            if dependencies:
                payload = pickle.dumps((content, dependencies, details))
                self._write(self._path(key, "record"), _framed(payload), _RECORD)
        except OSError as error:
            raise CompileError.at(
                None,
                f"cannot write to the cache '{self.folder}': {error.strerror}",
                "set POLYLIFT_CACHE_DIR to another folder",
            ) from error
        return Entry(path, details)

    def build_once(self, name: str, key: str, build: Callable[[], bytes]) -> Path:
        """The file for `key`. Of several processes that miss together, one builds it."""
        if entry := self.lookup(key):
            return entry.path
        with self._lock(name):
            return (self.lookup(key) or self.store(key, build(), Dependencies())).path

    def _path(self, name: str, suffix: str) -> Path:
        return self.folder / f"shard-{name[0]}" / f"{name}.{suffix}"

    def _write(self, path: Path, data: bytes, mode: int) -> None:
        for folder in (self.folder, path.parent):  # they may be deleted at any time
            folder.mkdir(_PRIVATE_FOLDER, parents=True, exist_ok=True)
        write_atomically(path, data, mode)
        # Listing a shard takes longer than most writes, so it is left to a write now and then.
        chance = _TRIMS_IN_A_TURNOVER * (len(data) + _BLOCK_BYTES) * _SHARDS / max(self.limit, 1)
        if int.from_bytes(os.urandom(4)) < chance * 2**32:
            self._trim(path.parent)

    def _trim(self, shard: Path) -> None:
        """Remove the files that were used longest ago, until the shard fits its share."""
        files = []
        for path in shard.iterdir():
            with suppress(OSError):
                result = path.stat()
                files.append((result.st_mtime, result.st_size, path))
        excess = sum(size for _, size, _ in files) - self.limit // _SHARDS
        for used, size, path in sorted(files):
            if excess <= 0 or used > time.time() - _IN_USE_SECONDS:
                break
            with suppress(OSError):
                path.unlink()
            excess -= size

    @contextmanager
    def _lock(self, name: str) -> Iterator[None]:
        """Only saves work, so a file system without locks goes without."""
        descriptor = None
        with suppress(OSError):
            descriptor = os.open(self.folder / f"{name}.lock", os.O_RDWR | os.O_CREAT, _RECORD)
            fcntl.lockf(descriptor, fcntl.LOCK_EX)
        try:
            yield
        finally:
            if descriptor is not None:
                os.close(descriptor)


def _framed(payload: bytes) -> bytes:
    return _FORMAT + digest(payload).encode() + payload


def _objection(folder: Path) -> str:
    """Why the folder cannot be the cache, as the start of a sentence; empty if it can."""
    try:
        folder.mkdir(_PRIVATE_FOLDER, parents=True, exist_ok=True)
        for each in (folder, *folder.glob("shard-?")):
            if _others_can_write(each.stat()):
                return "another user owns or can change"
            if not each.is_dir() or not os.access(each, os.R_OK | os.W_OK | os.X_OK):
                return "cannot write to"
    except OSError:
        return "cannot write to"
    return ""


def _others_can_write(found: os.stat_result) -> bool:
    if found.st_uid != os.geteuid() or found.st_mode & stat.S_IWOTH:
        return True
    return bool(found.st_mode & stat.S_IWGRP) and not _is_private_group(found.st_gid)


@cache
def _is_private_group(number: int) -> bool:
    """Many systems give each user a group of their own, and a umask that lets it write."""
    import grp
    import pwd

    try:
        user, group = pwd.getpwuid(os.geteuid()), grp.getgrgid(number)
    except KeyError:
        return False
    return {group.gr_name, *group.gr_mem} == {user.pw_name}


@cache
def _warn_once(message: str) -> None:
    print(f"polylift: warning: {message}", file=sys.stderr)


def _private_temporary_folder() -> Path:
    import tempfile

    folder = Path(tempfile.gettempdir(), f"polylift-cache-{os.geteuid()}")
    with suppress(OSError):
        folder.mkdir(_PRIVATE_FOLDER, exist_ok=True)
        found = folder.lstat()
        # The name is predictable and programs are run from it, so nobody else may control it.
        if stat.S_ISDIR(found.st_mode) and not _objection(folder):
            return folder
    raise CompileError.at(None, "no cache folder can be written", "set POLYLIFT_CACHE_DIR")


def _size_limit() -> int:
    text = os.environ.get("POLYLIFT_CACHE_SIZE") or _DEFAULT_LIMIT
    if not (size := re.fullmatch(r"(\d+)([KMG]?)", text.upper())):
        raise UsageError(f"POLYLIFT_CACHE_SIZE is '{text}'; expected a size such as 500M or 2G")
    return int(size[1]) << {"": 0, "K": 10, "M": 20, "G": 30}[size[2]]
