"""Write a file so that nobody sees a part of it, and a failure keeps the old one."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from polylift.diagnostics import CompileError

STANDARD_OUTPUT = "-"


def write_atomically(path: Path, data: bytes, mode: int = 0o666) -> None:
    """Readers see the old file or the new one, never a part."""
    temporary = path.with_name(f".polylift-{os.urandom(8).hex()}.tmp")
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_output(name: str, data: bytes, executable: bool = False) -> None:
    if name == STANDARD_OUTPUT:
        sys.stdout.buffer.write(data)
        return
    path = Path(name)
    try:
        if name.startswith("/dev/") or (path.exists() and not path.is_file()):
            path.write_bytes(data)  # a rename would replace the device or pipe
        else:
            write_atomically(path, data, 0o777 if executable else 0o666)
    except OSError as error:
        raise CompileError.at(None, f"cannot write '{name}': {error.strerror}") from None
