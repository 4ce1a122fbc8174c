"""Whether a variant's run gave the results of the default build's runs.

Several runs of the default build show what the program repeats. Only that is compared: first the
exit status, then the memory that each kernel left, then the output without its timings.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from math import isclose

from polylift.driver.tuner.runs import Run

_NUMBER = re.compile(r"0x[\da-fA-F]+|[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_ABOUT_TIME = re.compile(
    r"tim(?:e|ing)|elapsed|duration|latenc|speed|throughput|bandwidth|flop|took|cycles|perf"
    r"|\b(?:milli|micro|nano|[mun])?sec|(?<![a-z])[munµ]?s\b|\bfps\b",
    re.IGNORECASE,
)
_TOLERANCE = 1e-4  # of a printed real number, which sums in another order may move


def changed_kernels(run: Run, references: Sequence[Run]) -> set[str]:
    """Those that were given the usual memory, and left other memory than they always do."""
    changed = set()
    for symbol, launches in run.kernels.items():
        usual = [each.kernels[symbol].effects for each in references if symbol in each.kernels]
        for (before, after), first, *others in (
            zip(launches.effects, *usual, strict=False) if usual else ()
        ):
            if all(other == first for other in others) and before == first[0] and after != first[1]:
                changed.add(symbol)
    return changed


def disagreement(run: Run, references: Sequence[Run]) -> str:
    """What is wrong with the run as a whole; empty if nothing is."""
    if run.status is None:
        return "the program took too long"
    if run.status != references[0].status:
        return f"the program ended with status {run.status}"
    # If the kernels left the very same memory, a number that differs must be a measurement.
    left = [_memory_left(each) for each in (run, *references)]
    proven = all(each == left[0] for each in left) and all(left[0].values())
    usual = [_lines(each.output) for each in references]
    mine, first = _lines(run.output), usual[0]
    if any([words for words, _ in lines] != [words for words, _ in first] for lines in usual):
        missing = _shapes(first)
        for lines in usual:
            missing &= _shapes(lines)
        return "the program's output differs" if missing - _shapes(mine) else ""
    if [words for words, _ in mine] != [words for words, _ in first]:
        return "the program's output differs"
    for line, (_, numbers) in enumerate(mine if not proven else ()):
        for place, number in enumerate(numbers):
            seen = [lines[line][1][place] for lines in usual]
            if all(_close(each, seen[0]) for each in seen) and not _close(number, seen[0]):
                return f"the program printed {number} in place of {seen[0]}"
    return ""


def _memory_left(run: Run) -> dict[str, list[str]]:
    return {symbol: [after for _, after in each.effects] for symbol, each in run.kernels.items()}


def _lines(output: str) -> list[tuple[str, list[str]]]:
    """Each line's words and its numbers. A line about time keeps no numbers, and no units."""
    found: list[tuple[str, list[str]]] = []
    for line in output.splitlines():
        words = " ".join(_NUMBER.sub(" # ", line).split())
        if _ABOUT_TIME.search(line):
            found.append((re.sub(r"# (\w*s(ec\w*)?\b|inf|nan)|\binf\b", "#", words), []))
        else:
            found.append((words, _NUMBER.findall(line)))
    return found


def _shapes(lines: list[tuple[str, list[str]]]) -> Counter[str]:
    return Counter(words for words, _ in lines)


def _close(x: str, y: str) -> bool:
    real = any("." in text or "e" in text.lower() for text in (x, y)) and "x" not in x + y
    return x == y or (real and isclose(float(x), float(y), rel_tol=_TOLERANCE, abs_tol=1e-6))
