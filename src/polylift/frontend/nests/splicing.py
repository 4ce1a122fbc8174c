"""Put a call of a region's faster version before it. The region stays, as the other branch.

preheader:                    preheader:
  br header           ->        done, results = attempt(inputs)
...                             br done, exit, header
exit:                         ...
                              exit:
                                each result is the region's or the attempt's
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from polylift.frontend.nests.early_reads import GIVE_UP, type_text
from polylift.frontend.nests.outlining import Outline
from polylift.frontend.nests.text import result_of, spelled, substitute

# The bits of libgcc's `__cpu_model`, which compiler-rt's has too, by LLVM's names.
TESTABLE_FEATURES = {
    "popcnt": 2,
    "sse3": 5,
    "ssse3": 6,
    "sse4.1": 7,
    "sse4.2": 8,
    "avx": 9,
    "avx2": 10,
    "fma": 14,
    "avx512f": 15,
    "bmi": 16,
    "bmi2": 17,
    "avx512vl": 20,
    "avx512bw": 21,
    "avx512dq": 22,
    "avx512cd": 23,
}
CPU_MODEL = "@__cpu_model = external dso_local global { i32, i32, i32, [1 x i32] }"


def _result_type(outline: Outline) -> str:
    return "{" + ", ".join(["i1", *(type_text(i.type) for i in outline.region.results)]) + "}"


def attempt_text(outline: Outline, features: Sequence[str], first_test: Sequence[str]) -> str:
    """The function that the user's calls: it tests the processor, reads early and calls the copy.

    `first_test` is lines that leave for `GIVE_UP` if the region is plainly too small.
    """
    early, whole = outline.early, _result_type(outline)
    inputs = ", ".join(f"{t} {spelled(f'{name}.given')}" for name, t in early.inputs.items())
    lines = [f"define internal {whole} @{outline.name}.attempt({inputs}) alwaysinline nounwind {{"]
    lines += [
        "start:",
        *(f"  {slot} = alloca [16 x i8], align 16" for slot in [*outline.slots, *early.variables]),
    ]
    if mask := sum(1 << TESTABLE_FEATURES[name] for name in features):
        lines += [
            "  %features = load i32, ptr getelementptr (i8, ptr @__cpu_model, i64 12), align 4",
            f"  %present = and i32 %features, {mask}",
            f"  %enough = icmp eq i32 %present, {mask}",
            f"  br i1 %enough, label %supported, label {GIVE_UP}",
            "supported:",
        ]
    lines += [*early.lines, *first_test]
    lines.append(f"  %done = call zeroext i1 @{outline.name}({', '.join(outline.arguments)})")
    lines += [f"  br i1 %done, label %finished, label {GIVE_UP}", "finished:"]
    lines.append(f"  %all.0 = insertvalue {whole} zeroinitializer, i1 true, 0")
    for k, (slot, made) in enumerate(zip(outline.slots, outline.region.results, strict=True), 1):
        t = type_text(made.type)
        if made.type.bits % 8:
            lines += [
                f"  %wide.{k} = load i64, ptr {slot}",
                f"  %own.{k} = trunc i64 %wide.{k} to {t}",
            ]
        else:
            lines.append(f"  %own.{k} = load {t}, ptr {slot}")
        lines.append(f"  %all.{k} = insertvalue {whole} %all.{k - 1}, {t} %own.{k}, {k}")
    lines += [f"  ret {whole} %all.{len(outline.slots)}", f"{GIVE_UP[1:]}:"]
    lines += [f"  ret {whole} zeroinitializer", "}"]
    types = ", ".join(argument.partition(" ")[0] for argument in outline.arguments)
    return "\n".join([*lines, f"declare zeroext i1 @{outline.name}({types})"])


def splice(outlines: Sequence[Outline]) -> None:
    """Edits the functions' lines. One region's results may be another's inputs."""
    for outline in outlines:
        _add_call(outline)
    for outline in outlines:
        _merge_results(outline)


def _add_call(outline: Outline) -> None:
    region, name, whole = outline.region, outline.name, _result_type(outline)
    lines = region.function.body.blocks[region.preheader]
    inputs = ", ".join(f"{t} {spelled(value)}" for value, t in outline.early.inputs.items())
    place = "".join(re.findall(r", !dbg !\d+", region.function.lines[region.header][-1]))
    lines[-1:] = [
        f"  %{name} = call {whole} @{name}.attempt({inputs}){place}",
        *(
            f"  %{name}.{k} = extractvalue {whole} %{name}, {k}"
            for k in range(len(region.results) + 1)
        ),
        f"  br i1 %{name}.0, label {spelled(region.exit)}, label {spelled(region.header)}{place}",
    ]


def _merge_results(outline: Outline) -> None:
    region, name = outline.region, outline.name
    body, left = region.function.body, f"{name}.left"
    merged = {made.name: f"%{name}.merged.{k}" for k, made in enumerate(region.results, 1)}
    own = {made.name for made in region.exit_phis}
    phis = [line for line in body.blocks[region.exit] if result_of(line) in own]
    blocks = {}
    for label, lines in body.blocks.items():
        if label in region.blocks:
            blocks[label] = [*lines[:-1], substitute(lines[-1], {region.exit: f"%{left}"}.get)]
            continue
        blocks[left if label == region.exit else label] = []
        blocks[label] = [substitute(line, merged.get) for line in lines if line not in phis]
    blocks[left] = [*phis, f"  br label {spelled(region.exit)}"]
    blocks[region.exit][:0] = [
        f"  {merged[made.name]} = phi {type_text(made.type)} [{spelled(made.name)}, %{left}], "
        f"[%{name}.{k}, {spelled(region.preheader)}]"
        for k, made in enumerate(region.results, 1)
    ]
    body.blocks = blocks
