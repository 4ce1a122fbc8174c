"""What the benchmarks' commands share."""

import argparse
import sys
from collections.abc import Callable, Iterable
from typing import NoReturn

from runtimes import BenchmarkError


def chosen(
    parser: argparse.ArgumentParser, lists: Iterable[str], known: Iterable[str], what: str
) -> set[str]:
    """The names in lists that are split by commas, which must all be known."""
    wanted, choices = {name for names in lists for name in names.split(",") if name}, set(known)
    if unknown := wanted - choices:
        parser.error(f"no {what} {min(unknown)!r}; there are {', '.join(sorted(choices))}")
    return wanted


def exit_after(main: Callable[[], int | None]) -> NoReturn:
    try:
        sys.exit(main())
    except BenchmarkError as error:
        sys.exit(f"error: {error}")
