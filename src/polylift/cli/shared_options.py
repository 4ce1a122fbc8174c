"""The options that every compiling command has."""

from __future__ import annotations

from polylift.driver.options import Options

HELP = """\
  -I DIR, -D NAME[=VALUE], -std=STANDARD, -O0..3, -g, -W...
                         as in gcc; host code defaults to -O2, and kernels are always optimised
  -x c|c++|cu|cl|cuf|f90|mlir
                         the language of the sources, whatever their suffix
  -arch=sm_NN, -gencode  set __CUDA_ARCH__ (default 800); only --target moves kernels to a GPU
  --use_fast_math        allow faster, less exact floating point in kernels
  -march=CPU             the processor to build for (default: this machine's)
  --target=cpu|sm_NN|gfxNNN|spirv64
                         where kernels run (default: cpu)
  --gpu-triple=T, --gpu-chip=C, --gpu-features=F
                         the long form, such as nvptx64-nvidia-cuda, sm_80 and +ptx80
  -cl-std=CL1.1..CL3.0   the version of OpenCL C (default: CL3.0); other -cl-* options as usual
  --cpu-strategy=auto|simd|scalar|fibers|checked
                         force one way of running a block; the last is that of 'polylift check'
  --coarsen-threads=N, --coarsen-blocks=N
                         do the work of N threads, or of N blocks, together
  --vector-width=N       the threads in one of the CPU's vectors
  --tuning=FILE          make the choices that 'polylift tune' found
  --polyhedral           reschedule the loop nests of host code
  --parallel             the same, and run them on threads
  --tile-sizes=N[,N...]  fix their tiles, outermost loop first
  --fusion=auto|none|max how far to fuse them (default: auto)
  --import-schedule=FILE apply a schedule in isl's syntax or OpenScop, once it is checked
  --isl-quota=N          the operations that isl may spend on each step of a nest; 0 for no limit
  --print-pipeline       print the compiler's passes and stop
  --dump-after=PASS|all  print the IR after a pass, to standard error
  -v                     print the commands that are run
  --traceback            show Python's traceback with an error
"""


def split_at_dashes(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The command's arguments, and after `--` the program's."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    return arguments[:end], arguments[end + 1 :]


def take_own(arguments: list[str], defaults: dict[str, str]) -> tuple[dict[str, str], list[str]]:
    """The values of a command's own options, and the arguments that are left."""
    own, rest = dict(defaults), []
    pending = iter(arguments)
    for argument in pending:
        name, equals, value = argument.partition("=")
        if name in own:
            own[name] = value if equals else next(pending, "")
        else:
            rest.append(argument)
    return own, rest


def print_pipeline(options: Options) -> int:
    from polylift.driver.worker import device_compiler

    if options.settings.target != "cpu":
        from polylift.driver.jobs import device_job
        from polylift.driver.toolchain import Toolchain

        job = device_job(Toolchain.find(), options.settings, "", "obj", {})
        lowered = job.target != "spirv64" and any(s.language == "cl" for s in options.sources)
        with device_compiler() as compiler:
            print("lower-opencl," * lowered + compiler.gpu_pipeline_text(job))
        return 0
    if options.settings.loops and {s.language for s in options.sources} <= {"c", "c++"}:
        from polylift.driver.nests.host_code import STAGES

        print(",".join(STAGES[STAGES.index("polyhedral") :]))
        return 0
    with device_compiler() as compiler:
        from_mlir = any(source.language == "mlir" for source in options.sources)
        first = "lower-opencl," * any(source.language == "cl" for source in options.sources)
        first += compiler.choices_text(options.settings.tuning.fixed, "cpu")
        print(first + compiler.pipeline_text(options.settings.strategy, from_mlir))
    return 0
