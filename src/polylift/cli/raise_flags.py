"""The options that `raise` and `scop` have beside a compiler's, cgeist's among them."""

from __future__ import annotations

import re
from collections import deque
from math import prod

from polylift.driver.device_job import BlockSize
from polylift.driver.options import UsageError
from polylift.driver.raising.sources import Request

# cgeist's switches that ask for what polylift always does, and its paths to what polylift brings.
_ALWAYS = frozenset(
    {"S", "raise-scf-to-affine", "immediate", "emit-mlir", "scal-rep"}
    | {"cuda-lower", "emit-cuda", "nocudalib", "nocudainc", "detect-reduction", "canonicalize"}
)
_PATHS = frozenset({"cuda-path", "resource-dir"})


def take_request(arguments: list[str]) -> tuple[Request, list[str]]:
    """Like cgeist, this takes its long options with one dash or two."""
    functions: list[str] = []
    block_size, switches, rest = None, set(), []
    pending = deque(arguments)
    while pending:
        argument = pending.popleft()
        flag, equals, value = argument.partition("=")
        name = flag.lstrip("-") if flag.startswith("-") else ""
        if name in ("function", "block-size", *_PATHS) and not equals:
            if not pending:
                raise UsageError(f"{flag} needs a value")
            value = pending.popleft()
        if name == "function":
            functions += re.split(r",(?![^<]*>)", value)
        elif name == "block-size":
            block_size = _block_size(value)
        elif name in ("guarded", "upstream", "memref-fullrank") and not equals:
            switches.add(name)
        elif name == "cuda-gpu-arch":
            rest.append(f"--{name}{equals}{value}")
        elif name not in _ALWAYS | _PATHS:
            rest.append(argument)
    guarded, upstream, full_rank = (
        x in switches for x in ("guarded", "upstream", "memref-fullrank")
    )
    return Request(tuple(functions), block_size, guarded, upstream, full_rank=full_rank), rest


def _block_size(text: str) -> BlockSize:
    if not re.fullmatch(r"[1-9][0-9]{0,8}(,[1-9][0-9]{0,8}){0,2}", text):
        raise UsageError(f"--block-size takes X[,Y,Z], each a positive number, not '{text}'")
    x, y, z, *_ = *map(int, text.split(",")), 1, 1
    if prod((x, y, z)) > 1024 or z > 64:
        raise UsageError(f"--block-size={text}: a block has at most 1024 threads, and 64 along z")
    return x, y, z
