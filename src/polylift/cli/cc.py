"""`polylift cc`: compile and link, in place of nvcc."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from polylift.cli import shared_options
from polylift.cli.run import become
from polylift.driver import flags
from polylift.driver.build import Build
from polylift.driver.linking import carried_runtime
from polylift.driver.options import Options
from polylift.driver.toolchain import Toolchain
from polylift.driver.toolkit import VERSION_TEXT, Toolkit
from polylift.gpu_target import NVIDIA_CHIPS

HELP = f"""\
usage: polylift cc FILE... [options]        (also installed as polylift-cc)

Compile and link CUDA, OpenCL, Fortran, C, C++ and MLIR sources, objects and libraries. It takes
the options of nvcc, gcc and nvfortran too.

options:
  -o FILE                the output; .mlir, .ll, .s, .ptx, .cubin, .hsaco and .spv imply --emit
  -c, -shared, -E        write an object, a shared library, the preprocessed source
  --emit=exe|obj|shared|mlir|llvm|asm|ptx|cubin|hsaco|spirv
                         what to write; from mlir on, these hold only the kernels' code
  -L DIR, -l NAME        libraries to link
  -print-runtime         print the path of the runtime, an object for another linker
  -M, -MM, -MD, -MMD     write the headers used as a rule for make
{shared_options.HELP}"""

_FLAG_VARIABLES = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")
_LISTINGS = {
    **dict.fromkeys(("--list-gpu-arch", "-arch-ls"), "compute"),
    **dict.fromkeys(("--list-gpu-code", "-code-ls"), "sm"),
}


def main(arguments: list[str]) -> int:
    if set(arguments) & {"--version", "-V"}:
        print(VERSION_TEXT)
        return 0
    toolkit = Toolkit.calling()
    if listing := next((_LISTINGS[each] for each in arguments if each in _LISTINGS), None):
        print("\n".join(chip.replace("sm", listing) for chip in NVIDIA_CHIPS if chip[-1].isdigit()))
        return 0
    before, after = (flags.words_of(os.environ.get(name, "")) for name in _FLAG_VARIABLES)
    given = [each for each in arguments if each != "-print-runtime"]
    options = flags.parse([*(toolkit.options if toolkit else ()), *before, *given, *after])
    if "-print-runtime" in arguments:
        print(carried_runtime.core(Toolchain.find(options.settings.march)))
        return 0
    if options.print_pipeline:
        return shared_options.print_pipeline(options)
    # These are how CMake asks where the toolkit is. Other builds have no need of one.
    asks = options.verbose and ("--keep" in arguments or "__cmake_determine_cuda" in arguments)
    if toolkit:
        toolkit.update()
    if options.dry_run or (options.verbose and toolkit) or asks:
        _describe(toolkit, options)
    if not options.dry_run:
        Build(options).write_outputs()
    if options.run_arguments is not None and not options.dry_run:
        program = Path(options.output or "a.out").absolute()
        return become(program, [str(program), *options.run_arguments])
    return 0


def _describe(toolkit: Toolkit | None, options: Options) -> None:
    toolkit = toolkit or Toolkit.in_cache()
    toolkit.update()
    print(toolkit.settings_text(options), end="", file=sys.stderr, flush=True)
