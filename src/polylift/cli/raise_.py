"""`polylift raise`: print a source as structured MLIR."""

from __future__ import annotations

import re
from dataclasses import replace

from polylift.cli.raise_flags import take_request
from polylift.driver import flags
from polylift.driver.outputs import write_output
from polylift.driver.raising.sources import sole_reader

HELP = """\
usage: polylift raise FILE [-o OUT] [options]

Print C, C++, CUDA, OpenCL or CUDA Fortran as MLIR: loops, conditions, arrays and the GPU grid,
affine wherever that is true. 'polylift explain FILE' says what kept the rest from being so.

options:
  --function=NAME|*      by its name in the source (default: every kernel, or every function)
  --block-size=X[,Y,Z]   fix the size of a kernel's blocks
  --guarded              test the assumptions at run time, and keep the code as written beside
  --upstream             use only the dialects of stock MLIR
  --generic              print MLIR's generic syntax
  --memref-fullrank      give a parameter such as 'double a[10][20]' its first size too
  -g                     print each op's source location
  -I DIR, -D NAME[=VALUE], -std=STANDARD, -x c|c++|cu|cl, --cuda-gpu-arch=sm_NN
                         as in clang
  --print-pipeline       print the passes, as 'polylift opt -p' takes them, and stop
  --dump-after=PASS|all  print the IR after a pass, or after 'import', to standard error
  -S, --raise-scf-to-affine, --immediate, --cuda-path=, --resource-dir=
                         cgeist's; accepted, and change nothing
"""


def main(arguments: list[str]) -> int:
    request, rest = take_request(arguments)
    locations = any(re.fullmatch(r"-g[1-3]?|--?print-debug-info", argument) for argument in rest)
    options = flags.parse([a for a in rest if not re.fullmatch("--generic|--?print-debug-info", a)])
    reader = sole_reader(options)
    if options.print_pipeline:
        from polylift.driver.passes import format_pipeline
        from polylift.driver.raising.raised import pipeline_of

        print(format_pipeline(pipeline_of(reader, request)))
        return 0
    request = replace(request, dump_after=frozenset(options.dump_after))
    reader.start()
    from polylift.driver.raising.raised import raised_text

    text = raised_text(reader, request, "--generic" in rest, locations)
    write_output(options.output or "-", text.encode(errors="surrogateescape"))
    return 0
