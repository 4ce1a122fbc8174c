"""`polylift cc`: compile and link, in place of nvcc."""

from __future__ import annotations

from polylift.cli import shared_options
from polylift.driver import flags
from polylift.driver.build import Build
from polylift.driver.libraries import runtime_object
from polylift.driver.toolchain import Toolchain

HELP = f"""\
usage: polylift cc FILE... [options]        (also installed as polylift-cc)

Compile and link CUDA, OpenCL, C, C++ and MLIR sources, objects and libraries, as nvcc would.

options:
  -o FILE                the output; .mlir, .ll, .s, .ptx, .cubin, .hsaco and .spv imply --emit
  -c, -shared, -E        write an object, a shared library, the preprocessed source
  --emit=exe|obj|shared|mlir|llvm|asm|ptx|cubin|hsaco|spirv
                         what to write; from mlir on, these hold only the kernels' code
  -L DIR, -l NAME        libraries to link
  -print-runtime         print the path of the runtime, an object for another linker
  -M, -MM, -MD, -MMD     write the headers used as a rule for make
{shared_options.HELP}"""


def main(arguments: list[str]) -> int:
    options = flags.parse([each for each in arguments if each != "-print-runtime"])
    if "-print-runtime" in arguments:
        print(runtime_object(Toolchain.find(options.settings.march)))
        return 0
    if options.print_pipeline:
        return shared_options.print_pipeline(options)
    Build(options).write_outputs()
    return 0
