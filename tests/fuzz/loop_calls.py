"""Choose the sizes and the memory with which each random function is called."""

import math
import subprocess
from dataclasses import dataclass, field

from loop_function import FIXED_ROW
from loop_values import MOST_STATEMENTS

MOST_ELEMENTS = 1_000_000
PRELUDE = """\
#include "loop_harness.h"

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
"""
PROBE = """\
#include <stdio.h>
static long statements, first[64], end[64];
static inline void touch(int array, long offset) {
  if (offset < first[array]) first[array] = offset;
  if (offset >= end[array]) end[array] = offset + 1;
}
static void show(int arrays) {
  printf("%ld", statements);
  for (int a = 0; a < arrays; a++) printf(" %ld %ld", first[a], end[a]), first[a] = end[a] = 0;
  puts("");
  statements = 0;
}
"""


@dataclass
class Case:
    """A function, and the C statements that call it."""

    name: str
    text: str
    calls: list = field(default_factory=list)


def program(cases):
    parts = [PRELUDE]
    for case in cases:
        parts += [case.text, f"static void call_{case.name}(void) {{\n{''.join(case.calls)}}}\n"]
    runs = "".join(f'  isolate("{case.name}", call_{case.name});\n' for case in cases)
    return "\n".join([*parts, f"int main(void) {{\n{runs}}}\n"])


def _volume(names, sizes):
    return math.prod(int(name) if name.isdigit() else max(sizes[name], 1) for name in names)


def _shrink(f, sizes, work):
    """Cut down sizes until the call is affordable. One goes first, so that others stay large."""
    victim = f.rng.choice(list(sizes))
    while (
        sum(_volume(loops, sizes) for loops in f.statements) > work
        or sum(_volume(array.sizes, sizes) for array in f.arrays) > MOST_ELEMENTS
    ):
        name = victim if sizes[victim] > 20 else max(sizes, key=sizes.get)
        sizes[name] = sizes[name] * 7 // 8
    return sizes


def _size_lists(f, work):
    rng = f.rng
    names = [name for name in f.size_parameters() if not name.startswith("ld")]

    def draw(low, high):
        return {
            name: rng.randint(low, min(high, 150) if name == "steps" else high) for name in names
        }

    lists = [draw(0, 0), draw(1, 1), draw(-3, 3), draw(2, 9), draw(3, 19), draw(15, 70)]
    lists += [draw(5, 40) | {name: rng.choice([0, 0, 1, -1, -7])} for name in names]
    lists += [dict.fromkeys(names, rng.choice([16, 32, 33, 64])), draw(100, 600), draw(100, 600)]
    lists.append(draw(100, 200) | {rng.choice(f.sizes): rng.randint(1000, 300_000)})

    in_rows = {size for array in f.arrays if not array.flat for size in array.sizes[1:]}
    for sizes in lists:
        for name in names:
            if name in in_rows and f.layout == "fixed":
                sizes[name] = min(sizes[name], FIXED_ROW)
            if name in in_rows and not f.has_pitches:  # a variable-length array cannot be empty
                sizes[name] = max(sizes[name], 1)
            if not f.signed:
                sizes[name] = max(sizes[name], 0)
        _shrink(f, sizes, work)
        for pitch in f.size_parameters()[len(names) :]:
            extra = rng.choice([0, 0, 1, 5, -1 if f.layout == "flat" else 0])  # -1: rows overlap
            sizes[pitch] = max(sizes[pitch[2:]] + extra, 1)
    return lists


def _probe(functions, size_lists, folder):
    """For each call in turn: the statements that it runs, and the range of each array."""
    calls = [
        f"{f.name}({', '.join(map(str, sizes.values()))}); show({len(f.arrays)});"
        for f, lists in zip(functions, size_lists, strict=True)
        for sizes in lists
    ]
    source, executable = folder / "probe.c", folder / "probe"
    probes = [f"__attribute__((noinline)) {f.probe}" for f in functions]
    source.write_text("\n".join([PRELUDE, PROBE, *probes, "int main(void) {", *calls, "}"]))
    subprocess.run(["gcc", "-O1", "-fwrapv", source, "-o", executable], check=True)
    for line in subprocess.check_output([executable], text=True).splitlines():
        statements, *ends = map(int, line.split())
        yield statements, [range(*pair) for pair in zip(ends[::2], ends[1::2], strict=True)]


def _overlap(f, ranges):
    """Put two or more arrays of a kind in one buffer: each one's origin there, by its number."""
    rng = f.rng
    kind = rng.choice(f.arrays).kind
    alike = [number for number, array in enumerate(f.arrays) if array.kind is kind]
    if len(alike) < 2:
        return {}
    first, *others = rng.sample(alike, 2 if f.chance(0.7) else len(alike))
    origins = {first: 0}
    for other in others:
        adjacent = ranges[first].stop - ranges[other].start
        anywhere = rng.randint(0, adjacent)
        origins[other] = rng.choice([0, 1, rng.randint(2, 17), anywhere, adjacent - 1, adjacent])
    return origins


def _call(f, sizes, ranges, shared):
    groups = [{number: 0} for number in range(len(f.arrays)) if number not in shared]
    lines, pointers = [], {}
    for origins in [shared] * bool(shared) + groups:
        first = min(origin + ranges[number].start for number, origin in origins.items())
        end = max(origin + ranges[number].stop for number, origin in origins.items())
        kind, name = f.arrays[min(origins)].kind, f"b{min(origins)}"
        edge = "START" if f.chance(0.2) else "END"
        lines.append(f"{kind.c} *{name} = buffer({kind.name}, {end - first}, {edge});")
        for number, origin in origins.items():
            pointer = f"{name} + {origin - first}" if origin > first else name
            pointers[number] = pointer if f.arrays[number].flat else f"(void *)({pointer})"
    arguments = [*map(str, sizes.values()), *(pointers[number] for number in sorted(pointers))]
    label = " ".join([f.name, *(f"{name}={size}" for name, size in sizes.items())])
    lines.append(f"{f.name}({', '.join(arguments)});")
    lines.append(f'report("{label}{" overlapping" * bool(shared)}");')
    return "  {\n" + "".join(f"    {line}\n" for line in lines) + "  }\n"


def with_calls(functions, work, folder):
    """Give each function calls of at most `work` statements. `folder` has loop_harness.h."""
    size_lists = [_size_lists(f, work) for f in functions]
    probed = _probe(functions, size_lists, folder)
    cases = []
    for f, lists in zip(functions, size_lists, strict=True):
        cases.append(Case(f.name, f.text))
        for sizes in lists:
            statements, ranges = next(probed)
            if statements > MOST_STATEMENTS or sum(map(len, ranges)) > 3 * MOST_ELEMENTS:
                continue
            cases[-1].calls.append(_call(f, sizes, ranges, {}))
            if statements and f.chance(0.6) and (shared := _overlap(f, ranges)):
                cases[-1].calls.append(_call(f, sizes, ranges, shared))
    return cases
