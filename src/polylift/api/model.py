"""`polylift.scop`: the polyhedral model as islpy objects."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from polylift.driver import flags
from polylift.driver.options import UsageError

if TYPE_CHECKING:
    from polylift.driver.raising.model import Model


def scop(
    path: str | os.PathLike[str] | None = None,
    *,
    code: str | None = None,
    language: str | None = None,
    function: str | None = None,
    block_size: int | Sequence[int] | None = None,
    options: Sequence[str] = (),
    isl_quota: int | None = None,
) -> Model:
    """The static control parts of a file, or of the string `code`, which is CUDA unless told.

    The result is a sequence, and its `remarks` say what is left out. The arguments are those of
    `polylift scop`.
    """
    from polylift.driver.raising.model import DEFAULT_OPERATIONS, extract
    from polylift.driver.raising.sources import Request

    if (path is None) == (code is None):
        raise UsageError("give either a path or code=")
    if isl_quota is not None and isl_quota < 0:
        raise UsageError("isl_quota cannot be negative")
    request = Request(functions=(function,) if function else (), block_size=_block(block_size))
    arguments = flags.words_of(options)
    with tempfile.TemporaryDirectory() as folder:
        if code is not None:
            path, language = Path(folder, "code"), language or "cuda"
            path.write_text(code, errors="surrogateescape")
            arguments += ["-iquote", "."]
        if language:
            arguments += ["-x", language]
        parsed = flags.parse([*arguments, os.fspath(path or "")])
        if len(parsed.sources) != 1 or parsed.output:
            raise UsageError("scop takes one source file, and options cannot name others")
        return extract(parsed, request, DEFAULT_OPERATIONS if isl_quota is None else isl_quota)


def _block(size: int | Sequence[int] | None) -> tuple[int, int, int] | None:
    if size is None:
        return None
    sizes = [*size] if isinstance(size, Sequence) else [size]
    if not 1 <= len(sizes) <= 3 or min(sizes) < 1:
        raise UsageError(f"block_size takes one to three positive numbers, not {size}")
    x, y, z, *_ = (*sizes, 1, 1)
    return x, y, z
