"""Stamp what users keep that only this release can read: pickles, and device code in objects.

Both hold clang's IR, whose calls of the headers' primitives mean what this release says they do.
A stamp is read before anything else is, so another release's data gets a clear error.
"""

from __future__ import annotations

import json
import pickle
import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from polylift import __version__
from polylift.diagnostics import CompileError

T = TypeVar("T")

_FORMAT = 2  # tells apart what builds with one release number wrote
STAMP = f"{__version__}, format {_FORMAT}"


def reduced(make: Callable[..., object], *arguments: object) -> tuple[Any, ...]:
    """The result of a `__reduce__` whose copy is `make(*arguments)`."""
    return restore, (STAMP, pickle.dumps((make, arguments)))


def restore(stamp: str, data: bytes) -> object:
    """Pickles name this function, so it keeps its name, its place and its parameters."""
    if stamp != STAMP:
        raise _mismatch("this module was pickled", stamp, "compile its source again")
    make, arguments = pickle.loads(data)
    return make(*arguments)


def packed(kind: str, fields: Mapping[str, object]) -> bytes:
    """A record that can be found among the bytes of an object or an archive."""
    data = zlib.compress(json.dumps(fields).encode())
    return f"\0polylift {kind} half {STAMP}\0".encode() + len(data).to_bytes(8) + data


def unpacked(kind: str, make: Callable[..., T], path: Path, data: bytes) -> Iterator[T]:
    """`make(**fields)` for each such record in `data`, the content of `path`."""
    for found in re.finditer(rf"\0polylift {kind} half (\d[ -~]*)\0".encode(), data):
        if (stamp := found[1].decode()) != STAMP:
            raise _mismatch(f"{path}: its device code was written", stamp, "compile it again")
        start = found.end() + 8
        end = start + int.from_bytes(data[found.end() : start])
        try:
            yield make(**json.loads(zlib.decompress(data[start:end])))
        except (zlib.error, ValueError, TypeError, KeyError):
            raise CompileError.at(None, f"{path}: its device code is damaged") from None


def _mismatch(what: str, stamp: str, advice: str) -> CompileError:
    message = f"{what} by another version of polylift ({stamp}); this is {STAMP}"
    return CompileError.at(None, message, advice)
