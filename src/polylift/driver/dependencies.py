"""Record the files that a build read, and tell later whether it would read the same again.

A file counts as unchanged if its status is, or else its content. A build also depends on the files
that it did not find: a new header earlier on the search path shadows the one that was used.
"""

from __future__ import annotations

import hashlib
import os
import re
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from polylift.driver.options import Settings
from polylift.frontend.clang import RUNTIME_FOLDER, embedded_folder

# File systems round time stamps, so a file this young could change again and keep its status.
_SETTLED_NS = 2_000_000_000
_MAX_INCLUDE_DEPTH = 4  # of the folders in an #include's name
_SYSTEM_FOLDERS = ("/usr/include/", "/usr/lib/", "/usr/lib64/", "/lib/", "/lib64/")
_SYSTEM_HEADER_FOLDERS = ("/usr/local/include", "/usr/include")
SEARCH_PATH_VARIABLES = ("C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")  # CPATH is among the options
# What makes a source's result depend on more than the files that clang lists.
ASSEMBLER_READS = re.compile(rb'\.incbin\b|\.include\s*["\\]')  # a string escapes its quote
_DATED = re.compile(rb"\b__(DATE|TIME|TIMESTAMP)__\b")

Status = tuple[int, int, int, int]


def status(path: str) -> Status:
    result = os.stat(path)
    return result.st_size, result.st_mtime_ns, result.st_ctime_ns, result.st_ino


def digest(*parts: object) -> str:
    state = hashlib.blake2b(digest_size=16)
    for part in parts:
        data = part if isinstance(part, bytes) else ascii(part).encode()
        state.update(b"%d:" % len(data))
        state.update(data)
    return state.hexdigest()


def folder_fingerprint(folder: Path) -> str:
    """Changes whenever a file under `folder` does."""
    files = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != "__pycache__"]
        files += [os.path.join(parent, name) for name in names]
    return digest([(path, status(path)) for path in sorted(files)])


def read_make_rule(text: str) -> list[str]:
    """The prerequisites of the first rule that clang or lld wrote."""
    rule = text.replace("\\\n", " ").partition("\n")[0].partition(": ")[2]
    words = re.findall(r"(?:\\ |[^ ])+", rule)
    return [re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in words]


def write_rule(rule: Path, files: Iterable[str]) -> None:
    rule.write_bytes(os.fsencode("unit: " + " ".join(map(escape_for_make, files))))


def escape_for_make(path: str) -> str:
    return re.sub(r"([ #])", r"\\\1", path).replace("$", "$$")


@dataclass(frozen=True)
class Dependencies:
    files: tuple[tuple[str, Status | None, str], ...] = ()  # path, status, digest
    folders: tuple[str, ...] = ()
    names: tuple[str, ...] = ()  # that the build may have looked for in `folders`
    found: frozenset[str] = frozenset()

    @staticmethod
    def record(
        paths: Iterable[str], folders: Iterable[str], started_ns: int, probed: Iterable[str] = ()
    ) -> Dependencies | None:
        """None if a file changed after `started_ns`, so that what was read is unknown."""
        files = []
        names = set(probed)
        try:
            for path in paths:
                content = "" if _is_installed(path, started_ns) else _content(path)
                current = status(path)
                if started_ns < current[2] <= time.time_ns():
                    return None
                settled = current[2] < started_ns - _SETTLED_NS
                files.append((path, current if settled else None, content))
                parts = path.strip("/").split("/")[-_MAX_INCLUDE_DEPTH:]
                names.update("/".join(parts[start:]) for start in range(len(parts)))
        except OSError:
            return None
        searched, sought = tuple(dict.fromkeys(folders)), tuple(sorted(names))
        return Dependencies(tuple(files), searched, sought, _existing(searched, sought))

    def unchanged(self) -> bool:
        try:
            same = all(
                status(path) == old or _content(path) == content
                for path, old, content in self.files
            )
        except OSError:
            return False
        return same and _existing(self.folders, self.names) == self.found


def files_read(source: str, folder: Path) -> tuple[str, ...]:
    """The source, then the headers in the *.d files that clang has left in `folder`."""
    rules = [os.fsdecode(rule.read_bytes()) for rule in sorted(folder.glob("*.d"))]
    headers = [path for rule in rules for path in read_make_rule(rule)]
    # Clang lists the source as it respells it, and the empty source of a precompiled header.
    others = (os.path.normpath(source), os.devnull)
    return (source, *dict.fromkeys(p for p in headers if os.path.normpath(p) not in others))


def is_system_header(path: str) -> bool:
    return path.startswith(_header_folders())


@cache
def _header_folders() -> tuple[str, ...]:
    own = (f"{RUNTIME_FOLDER}/", f"{embedded_folder()}/")
    return (*own, "/usr/include/", "/usr/lib/", "/usr/local/include/")


def users_text(files: Iterable[str]) -> bytes | None:
    """Of those that are not the system's. None if one is gone."""
    try:
        return b"\n".join(Path(path).read_bytes() for path in files if not is_system_header(path))
    except OSError:
        return None


def of_source(files: Sequence[str], settings: Settings, started_ns: int) -> Dependencies | None:
    """Of a compilation that read `files`. None if its result must not be used again."""
    if (text := users_text(files)) is None:
        return None
    with_macros = b"\n".join([text, *map(os.fsencode, settings.language_flags)])
    if _DATED.search(with_macros) or ASSEMBLER_READS.search(with_macros):
        return None
    folders = [
        ".",  # where -include looks first
        *(os.path.dirname(path) or "." for path in files if not is_system_header(path)),
        *(folder for _, folder in settings.header_folders),
        *(f for name in SEARCH_PATH_VARIABLES for f in os.environ.get(name, "").split(":")),
        *_SYSTEM_HEADER_FOLDERS,
    ]
    probed = re.findall(rb'(?:#\s*include|__has_include\s*\()\s*[<"]([^>"\n]+)', text)
    # Such as the profile of -fprofile-use=, which clang does not list.
    named = filter(os.path.isfile, (flag.partition("=")[2] for flag in settings.host_flags))
    return Dependencies.record([*files, *named], folders, started_ns, map(os.fsdecode, probed))


def _content(path: str) -> str:
    with open(path, "rb") as file:
        return digest(file.read())


def _is_installed(path: str, started_ns: int) -> bool:
    """The system's headers and libraries are not worth reading: their status tells enough."""
    in_system = os.path.normpath(path).startswith(_SYSTEM_FOLDERS)
    return in_system and status(path)[2] < started_ns - _SETTLED_NS


def _existing(folders: tuple[str, ...], names: tuple[str, ...]) -> frozenset[str]:
    found: set[str] = set()
    for folder in folders:
        try:
            children = {".", "..", *os.listdir(folder)}
        except OSError:
            continue
        candidates = (f"{folder}/{name}" for name in names if name.partition("/")[0] in children)
        found.update(filter(os.path.isfile, candidates))
    return frozenset(found)
