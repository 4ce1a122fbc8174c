"""The choices that flags or a tuning file make for kernels, and that file's format.

Plain data, so that a build served from the cache imports neither xDSL nor LLVM. docs/tuning.md
describes the file.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from polylift.diagnostics import CompileError, Remark, remark_lines

if TYPE_CHECKING:
    from polylift.driver.options import Settings

FORMAT, VERSION = "polylift-tuning", 1
STALE, NOT_COARSENED = "stale-tuning", "not-coarsened"
_SHOWN = {STALE: "warning", NOT_COARSENED: "remark"}
_FACTORS = range(1, 33)
_WIDTHS = (4, 8, 16, 32, 64)
# What each field of a choice may hold, beside the default that leaves it to the compiler.
_ALLOWED: dict[str, Any] = {
    "coarsen_threads": _FACTORS,
    "coarsen_blocks": _FACTORS,
    "vector_width": _WIDTHS,
    "strategy": ("simd", "scalar"),
}


@dataclass(frozen=True)
class Choice:
    """How to compile one kernel. The last two fields are the CPU's."""

    coarsen_threads: int = 0
    coarsen_blocks: int = 0
    vector_width: int = 0
    strategy: str = ""

    def made(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value}

    def __str__(self) -> str:
        made = self.made().items()
        return " ".join(f"{key.replace('_', '-')}={value}" for key, value in made) or "default"


@dataclass(frozen=True)
class Entry:
    """One kernel on one device. The fields after `choice` are for the reader alone."""

    kernel: str
    device: str
    digest: str
    choice: Choice
    source: str = ""
    seconds: float = 0.0
    default_seconds: float = 0.0


@dataclass(frozen=True)
class Tuning:
    fixed: Choice = Choice()  # by flags, for every kernel; these win over the entries
    file: str = ""
    entries: tuple[Entry, ...] = ()
    problem: str = ""  # why the file gave none
    measuring: bool = False  # the reports are to hold digests and resources

    def on(self, device: str) -> Tuning:
        own = tuple(entry for entry in self.entries if entry.device == device)
        if own or not self.entries:
            return replace(self, entries=own)
        others = ", ".join(sorted({entry.device for entry in self.entries}))
        return replace(self, entries=(), problem=f"it was made for {others}, not for {device}")

    def messages(self, remarks: Iterable[Remark]) -> str:
        """What a build says about the choices that it could not follow."""
        unused = f"{self.file}: warning: not applied: {self.problem}\n" * bool(self.problem)
        return unused + remark_lines(() if self.measuring else remarks, _SHOWN)


def device_name(target: str, processor: str) -> str:
    return f"cpu:{processor}" if target == "cpu" else target


def flag_handlers(settings: Settings) -> dict[str, Callable[[str], object]]:
    from polylift.driver.options import UsageError

    def fix(key: str, wanted: str) -> Callable[[str], None]:
        def handle(value: str) -> None:
            if not (re.fullmatch(r"[0-9]{1,3}", value) and int(value) in _ALLOWED[key]):
                raise UsageError(f"--{key.replace('_', '-')} takes {wanted}, not '{value}'")
            given: dict[str, Any] = {key: int(value)}
            settings.tuning = replace(
                settings.tuning, fixed=replace(settings.tuning.fixed, **given)
            )

        return handle

    def read(path: str) -> None:
        if not path:
            raise UsageError("--tuning needs a file")
        try:
            entries, problem = read_entries(path), ""
        except ValueError as error:
            entries, problem = (), str(error)
        settings.tuning = replace(settings.tuning, file=path, entries=entries, problem=problem)

    factor = f"a number from {_FACTORS[0]} to {_FACTORS[-1]}"
    return {
        "--coarsen-threads": fix("coarsen_threads", factor),
        "--coarsen-blocks": fix("coarsen_blocks", factor),
        "--vector-width": fix("vector_width", f"one of {', '.join(map(str, _WIDTHS))}"),
        "--tuning": read,
    }


def read_entries(path: str) -> tuple[Entry, ...]:
    """Raises ValueError, with the reason, for a file of which any part cannot be trusted."""
    try:
        document = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise CompileError.at(None, f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is damaged: {error}") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError("it is not a tuning file")
    version = document.get("version")
    if type(version) is not int or version != VERSION:
        raise ValueError(
            f"it has version {version!r} of the format, and this polylift reads {VERSION}"
        )
    if not isinstance(listed := document.get("kernels"), list):
        raise ValueError("it is damaged: it has no list of kernels")
    return tuple(_entry(number, item) for number, item in enumerate(listed, 1))


def _entry(number: int, item: object) -> Entry:
    def damaged(what: str) -> ValueError:
        return ValueError(f"it is damaged: entry {number} has {what}")

    given = item if isinstance(item, dict) else {}
    for key, kind in {"kernel": str, "device": str, "digest": str, "choice": dict}.items():
        if not isinstance(given.get(key), kind):
            raise damaged(f"no valid '{key}'")
    for key, value in given["choice"].items():
        if type(value) not in (int, str) or value not in _ALLOWED.get(key, ()):
            raise damaged(f"the unknown choice {key}={value!r}")
    known = {field.name: given[field.name] for field in fields(Entry) if field.name in given}
    return Entry(**{**known, "choice": Choice(**given["choice"])})


def merged_text(old: Iterable[Entry], new: Iterable[Entry]) -> str:
    """A new entry takes the place of one for the same code, or for earlier code in its source."""
    entries = list(new)

    def keys(entry: Entry) -> set[tuple[str, ...]]:
        return {(entry.kernel, entry.device, each) for each in (entry.digest, str(entry.source))}

    taken = {key for entry in entries for key in keys(entry)}
    entries += [entry for entry in old if taken.isdisjoint(keys(entry))]
    entries.sort(key=lambda entry: (entry.kernel, entry.device, entry.digest))
    listed = [asdict(entry) | {"choice": entry.choice.made()} for entry in entries]
    return json.dumps({"format": FORMAT, "version": VERSION, "kernels": listed}, indent=2) + "\n"
