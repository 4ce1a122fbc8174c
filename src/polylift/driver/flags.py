"""Read a command line written for polylift, nvcc, gcc or clang into `Options`."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import cast, get_args

from polylift.diagnostics import CompileError
from polylift.driver.device_job import Strategy
from polylift.driver.options import Options, Source, UsageError
from polylift.driver.spellings import tables
from polylift.driver.spellings.fortran import FortranFlags
from polylift.driver.spellings.loops import LoopFlags
from polylift.driver.spellings.targets import TargetFlags
from polylift.driver.tuning import flag_handlers
from polylift.frontend.opencl.flags import STANDARDS

_MAX_OPTION_FILES = 100
_FAST_MATH = ("-ffast-math", "-fno-fast-math")
_COVERAGE_NOTE = "-fprofile-instr-generate -fcoverage-mapping measures host code for llvm-cov"
_LIMITS = ("-ftemplate-depth", "-ftemplate-backtrace-limit")


def parse(arguments: Sequence[str]) -> Options:
    parser = _Parser()
    parser.read(arguments)
    for folder in filter(None, os.environ.get("CPATH", "").split(":")):
        parser.header_folder("-I", folder)
    return parser.finish()


def words_of(options: str | Iterable[str | os.PathLike[str]]) -> list[str]:
    """A string is split as the shell would."""
    if not isinstance(options, str):
        return [os.fspath(each) for each in options]
    try:
        return shlex.split(options)
    except ValueError as error:
        raise UsageError(f"cannot read '{options}': {str(error).lower()}") from None


def _choose(what: str, value: str, choices: Iterable[str]) -> str:
    if value not in choices:
        raise UsageError(f"unknown {what} '{value}'; choose from {', '.join(choices)}")
    return value


def _unsupported(what: str, note: str = "") -> CompileError:
    return CompileError.at(None, f"{what} is not supported", note)


def _split(value: str) -> list[str]:
    """nvcc's lists: items are separated by commas, and the shell then splits them at blanks."""
    words = words_of(value.replace("\\,", "\0"))
    items = [item for w in words for item in ([w] if w.startswith("-Wl,") else w.split(","))]
    return [item.replace("\0", ",") for item in items if item]


def _paths(value: str) -> list[str]:
    return [value] if "," not in value or os.path.exists(value) else value.split(",")


def _macros(value: str) -> list[str]:
    """nvcc's `A=1,B=2` is two macros, and gcc's `T=pair<A,B>` is one."""
    is_list = re.fullmatch(r"(\w+,)*(\w+|([A-Za-z_]\w*=[\w.]*(,|$))+)", value)
    return value.split(",") if is_list and value[-1] != "," else [value.replace("\\,", ",")]


def _is_nvcc_warning(kinds: str) -> bool:
    return set(kinds.split(",")) <= set(tables.NVCC_WARNING_KINDS)


def _wrapper_flags(wrapper: str) -> list[str]:
    """What mpicc or its kin would add. MPICH's and Open MPI's both answer -show."""
    import subprocess

    try:
        shown = subprocess.run([wrapper, "-show"], capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        raise UsageError(f"cannot run '{wrapper} -show', for -ccbin") from None
    return shlex.split(shown.stdout)[1:]


class _Parser:
    def __init__(self) -> None:
        self.options = options = Options()
        self.settings = settings = options.settings
        self.language: str | None = None
        self.nvcc_language: str | None = None
        self.files: list[int] = []  # positions in `inputs` of the files that no -x preceded
        self.stages: set[str] = set()
        self.option_files = 0
        self.for_host = False  # while the value of -Xcompiler is read
        self.fast_level = ""  # if the last -O is -Ofast: "host" or "both", for what it covers
        self.fast_kernels: bool | None = None  # as -ffast-math or -fno-fast-math says
        self.run_arguments: list[str] = []
        self.targets = TargetFlags(settings)
        self.loops = LoopFlags(settings)
        self.fortran = FortranFlags(options, self.read)
        rule = options.make_rule
        # Handlers of the flags that take a value, by the names that `tables.ALIASES` leads to.
        self.valued: dict[str, Callable[[str], object]] = {
            "-o": lambda value: setattr(options, "output", value),
            "-odir": lambda value: setattr(options, "output_folder", value),
            "-x": self.set_language,
            "-D": lambda value: settings.language_flags.extend(f"-D{m}" for m in _macros(value)),
            "-U": lambda value: settings.language_flags.extend(f"-U{m}" for m in _macros(value)),
            "-include": self.pre_include,
            "-imacros": lambda value: settings.language_flags.extend(["-imacros", value]),
            "-Xclang": lambda value: settings.language_flags.extend(["-Xclang", value]),
            "-mllvm": lambda value: settings.host_flags.extend(["-mllvm", value]),
            "-I": lambda value: self.header_folder("-I", value),
            "-isystem": lambda value: self.header_folder("-isystem", value),
            "-iquote": lambda value: self.header_folder("-iquote", value),
            "-idirafter": lambda value: self.header_folder("-idirafter", value),
            "-L": lambda value: options.inputs.extend(f"-L{path}" for path in _paths(value)),
            "-z": lambda value: options.inputs.append(f"-Wl,-z,{value}"),
            "-u": lambda value: options.inputs.append(f"-Wl,-u,{value}"),
            "-ccbin": self.host_compiler,
            "-run-args": lambda value: self.run_arguments.extend(_split(value)),
            "-Xpreprocessor": lambda value: self.read([value]),
            **{name: partial(self.limit, name) for name in _LIMITS},
            "-l": self.libraries,
            "-Xlinker": lambda value: options.inputs.append(f"-Wl,{','.join(_split(value))}"),
            "-Xcompiler": self.host_options,
            "-Xptxas": self.assembler_options,
            "-optf": lambda value: self.read(f"@{name}" for name in value.split(",")),
            "-std": self.standard,
            "-cl-std": self.opencl_standard,
            "-cl-ext": lambda value: settings.opencl_flags.extend(["-Xclang", f"-cl-ext={value}"]),
            "--optimize": self.level,
            "-march": lambda value: setattr(settings, "march", value),
            "-arch": self.architecture,
            "-gencode": lambda value: self.architecture(value.partition(",code")[0]),
            "-fmad": self.contraction,
            "-ffp-contract": self.contraction,
            "-rdc": self.relocatable,
            "-default-stream": self.default_stream,
            "--machine": lambda value: self.read([f"-m{value}"]),
            "-MF": lambda value: setattr(rule, "file", value),
            "-MT": rule.targets.append,
            "-MQ": lambda value: rule.targets.append(value.replace("$", "$$")),
            "--emit": self.emit,
            **self.targets.handlers(),
            "--cpu-strategy": self.strategy,
            "--dump-after": lambda value: options.dump_after.update(value.split(",")),
            **self.loops.handlers(),
            **self.fortran.handlers(),
            **flag_handlers(settings),
            **dict.fromkeys(tables.IGNORED_WITH_VALUE, lambda _: None),
        }

    def read(self, arguments: Iterable[str]) -> None:
        pending = deque(arguments)
        while pending:
            argument = pending.popleft()
            name, equals, value = argument.partition("=")
            name = tables.ALIASES.get(name, name)
            if argument.startswith("@"):
                self.option_file(argument[1:])
            elif not argument.startswith("-"):
                self.file(argument)
            elif name == "-Werror" and pending and _is_nvcc_warning(pending[0]):
                pending.popleft()
            elif argument == "-O" and pending and pending[0].isdigit():
                self.level(pending.popleft())
            elif name in tables.UNSUPPORTED and argument != "-stdlib=libstdc++":
                raise _unsupported(f"{name} ({tables.UNSUPPORTED[name]})")
            elif name in self.valued:
                if not equals and not pending:
                    raise UsageError(f"{argument} needs a value")
                self.valued[name](value if equals else pending.popleft())
            elif not self.switch(argument if equals else name):
                self.joined(argument)

    def switch(self, flag: str) -> bool:
        """Handle a flag that stands alone. False if it is no such flag."""
        options, settings = self.options, self.settings
        if flag in tables.STAGES:
            self.stages.add(flag)
        if flag in ("-M", "-MM", "-MD", "-MMD"):
            options.make_rule.wanted = True
            options.make_rule.system_headers = not flag.startswith("-MM")
        elif flag == "-MP":
            options.make_rule.phony_headers = True
        elif flag in ("-dc", "-fgpu-rdc", "-fcuda-rdc"):
            settings.relocatable = True
        elif flag == "--use_fast_math":
            settings.fast_math = True
        elif flag in _FAST_MATH:
            settings.host_flags.append(flag)
            self.fast_kernels = self.fast_kernels if self.for_host else flag == "-ffast-math"
        elif flag == "--print-pipeline":
            options.print_pipeline = True
        elif flag in ("--polyhedral", "--parallel"):
            self.loops.switch(flag)
        elif flag == "-v":
            options.verbose = True
        elif flag == "-dryrun":
            options.dry_run = True
        elif flag == "-run":
            options.run_arguments = self.run_arguments
        elif flag == "-fopenmp=libgomp":  # under which clang would ignore the pragmas
            self.forward("-fopenmp")
        elif flag in tables.GCOV:
            raise _unsupported(f"{flag} (gcov's coverage)", _COVERAGE_NOTE)
        elif flag == "-cuda":
            self.stages.add(flag)  # nvcc's phase, unless the sources are Fortran
            self.fortran.switch(flag)
        elif flag == "-fpermissive":  # clang ignores it, but gcc gets what clang refuses
            settings.language_flags.append(flag)
        elif flag == "-Werror":
            demoted = (f"-Wno-error={name}" for name in tables.ONLY_CLANG_WARNS)
            settings.language_flags += [flag, *demoted]
        else:
            return flag in tables.STAGES or self.fortran.switch(flag) or self.forward(flag)
        return True

    def forward(self, flag: str) -> bool:
        """Pass a flag on to the tools that it concerns. False if it concerns none."""
        if re.fullmatch(tables.IGNORED, flag) or re.fullmatch(tables.OPENCL_IGNORED, flag):
            return True
        if flag in tables.OPENCL_FORWARDED:
            self.settings.opencl_flags.append(flag)
            return True
        if level := re.fullmatch(r"-O(\d*|[sgz]|fast)", flag):
            self.level(level[1] or "1")
            return True
        for pattern, destinations in tables.FORWARDED:
            if re.fullmatch(pattern, flag):
                if "language" in destinations:
                    self.settings.language_flags.append(flag)
                if "host" in destinations:
                    self.settings.host_flags.append(flag)
                if "link" in destinations:
                    self.options.inputs.append(flag)
                return True
        return False

    def joined(self, argument: str) -> None:
        for prefix in tables.JOINED:
            if argument.startswith(prefix):
                self.valued[prefix](argument.removeprefix(prefix))
                return
        if argument == "-":
            raise UsageError("reading a source from standard input is not supported")
        from difflib import get_close_matches

        known = [*self.valued, *tables.ALIASES, *tables.STAGES, "--print-pipeline"]
        known += [*tables.OPENCL_FORWARDED, "--polyhedral", "--parallel"]
        close = get_close_matches(argument.partition("=")[0], known, n=1, cutoff=0.8)
        hint = f"; did you mean '{close[0]}'?" if close else ""
        raise UsageError(f"unknown option '{argument}'{hint}")

    def option_file(self, name: str) -> None:
        self.option_files += 1
        if self.option_files > _MAX_OPTION_FILES:
            raise UsageError(f"the option file '{name}' includes itself")
        try:
            words = shlex.split(Path(name).read_text("utf-8-sig", "surrogateescape"))
        except (OSError, ValueError) as error:
            raise UsageError(f"cannot read the option file '{name}': {error}") from None
        self.read(words)

    def file(self, path: str) -> None:
        if re.fullmatch(rf"lib({tables.NVIDIA_LIBRARIES})\.(a|so[.\d]*)", Path(path).name):
            return
        if self.language and not _is_binary(path):
            self.options.inputs.append(Source(path, self.language))
        else:
            self.files.append(len(self.options.inputs))
            self.options.inputs.append(path)

    def set_language(self, value: str) -> None:
        if value in tables.UNSUPPORTED_LANGUAGES:
            raise _unsupported(tables.UNSUPPORTED_LANGUAGES[value])
        name = _choose("language", value, [*tables.LANGUAGES, "none"])
        self.language = tables.LANGUAGES.get(name)
        self.nvcc_language = self.language

    def finish(self) -> Options:
        """Give each remaining file its language. nvcc's -x also covers the files before it."""
        inputs = self.options.inputs
        unused = None if self.options.sources else self.nvcc_language
        for position in self.files:
            path = str(inputs[position])
            if _is_binary(path):
                continue
            suffix = Path(path).suffix
            if language := unused or tables.SUFFIXES.get(suffix):
                inputs[position] = Source(path, language)
            elif name := tables.UNSUPPORTED_LANGUAGES.get(suffix[1:].lower()):
                raise _unsupported(f"{path}: {name}")
            elif suffix.lower() in (".cuh", ".h", ".hpp"):
                raise UsageError(f"{path}: no language has the suffix '{suffix}'; use -x cu")
        stages = (stage for flag, stage in tables.STAGES.items() if flag in self.stages)
        self.options.emit = self.options.emit or next(stages, None)
        only_cuda = {source.language for source in self.options.sources} == {"cuda"}
        links = any(isinstance(item, str) and _is_binary(item) for item in inputs)
        if "-cuda" in self.stages and only_cuda and not (self.options.emit or links):
            self.options.emit = "preprocessed-file"
        implied = tables.OUTPUT_SUFFIXES.get(Path(self.options.output or "").suffix)
        self.finish_fast_math()
        self.targets.finish("spirv" if implied == "spirv" else self.options.emit)
        if self.settings.gpu and self.settings.strategy == "checked":
            raise UsageError("the checks run kernels on the CPU; leave out --target")
        if (gpu := self.settings.gpu) and gpu.capability:
            self.settings.cuda_architectures = self.settings.cuda_architectures or [
                10 * gpu.capability
            ]
        if self.options.emit == "shared" or "-shared" in self.stages:
            self.settings.host_flags.append("-fPIC")
        self.loops.finish()
        return self.options

    def finish_fast_math(self) -> None:
        """As in gcc, a flag that names it wins over -Ofast, wherever that stands."""
        settings = self.settings
        if self.fast_level and not set(_FAST_MATH) & set(settings.host_flags):
            settings.host_flags.insert(0, "-ffast-math")
        implied = self.fast_level == "both"
        settings.fast_math |= implied if self.fast_kernels is None else self.fast_kernels

    def level(self, value: str) -> None:
        self.settings.optimisation = "3" if value == "fast" else value
        self.fast_level = ("host" if self.for_host else "both") * (value == "fast")

    def host_options(self, value: str) -> None:
        """As under nvcc, these leave the arithmetic of kernels alone."""
        outer, self.for_host = self.for_host, True
        self.read(_split(value))
        self.for_host = outer

    def header_folder(self, flag: str, folder: str) -> None:
        if (several := _paths(folder)) != [folder]:
            for item in several:
                self.header_folder(flag, item)
            return
        if os.path.isfile(os.path.join(folder, os.pardir, tables.TOOLKIT_MARKER)):
            return  # a copy of polylift's own headers
        if os.path.exists(Path(folder, "cuda_runtime_api.h")) and Path(folder, "crt").is_dir():
            # NVIDIA's headers. A prefix shared with other packages is still searched, last.
            if re.search(r"/(cuda|nvidia|targets)[^/]*/", os.path.realpath(folder)):
                return
            flag = "-idirafter"
        self.settings.header_folders.append((flag, folder))

    def pre_include(self, files: str) -> None:
        for path in _paths(files):
            self.settings.language_flags += ["-include", path]

    def limit(self, flag: str, value: str) -> None:
        self.settings.language_flags.append(f"{flag}={value}")

    def host_compiler(self, name: str) -> None:
        """Clang compiles host code whatever this is, but MPI's wrappers add flags of their own."""
        found = shutil.which(os.path.join(name, "g++") if os.path.isdir(name) else name)
        self.options.host_linker = found or self.options.host_linker
        if re.match(r"mpi(cc|cxx|c\+\+|CC)\b|mpic\+\+", Path(name).name):
            self.read(_wrapper_flags(name))

    def libraries(self, names: str) -> None:
        for name in names.split(","):
            if not re.fullmatch(tables.NVIDIA_LIBRARIES, name):
                self.options.inputs.append(f"-l{name}")

    def standard(self, value: str) -> None:
        if value.lower().startswith("cl"):
            self.opencl_standard(value)
        elif "++" in value:
            self.settings.cxx_standard = value
        elif not self.fortran.is_standard(value):
            self.settings.c_standard = value

    def opencl_standard(self, value: str) -> None:
        if "++" in value:
            raise _unsupported("C++ for OpenCL")
        name = "CL1.0" if value.upper() == "CL" else value.upper()
        self.settings.opencl_standard = _choose("version of OpenCL C", name, STANDARDS)

    def architecture(self, value: str) -> None:
        if value in ("native", "all", "all-major"):
            return
        if not (number := re.search(r"(?:sm|compute|lto)_(\d{2,3})[af]?\b", value)):
            raise UsageError(f"unknown GPU architecture '{value}'; expected a name such as sm_80")
        self.settings.cuda_architectures.append(int(number[1]) * 10)

    def contraction(self, value: str) -> None:
        _choose("contraction mode", value, ("true", "false", "fast", "on", "off"))
        if not self.for_host:
            self.settings.fused_multiply_add = value not in ("false", "off")
        if value in ("fast", "on", "off"):
            self.settings.host_flags.append(f"-ffp-contract={value}")

    def assembler_options(self, value: str) -> None:
        """Of the options of ptxas, only this one changes results."""
        if found := re.search(r"-fmad[= ,](\w+)", value):
            self.contraction(found[1])

    def relocatable(self, value: str) -> None:
        self.settings.relocatable = _choose("value of -rdc", value, ("true", "false")) == "true"

    def default_stream(self, value: str) -> None:
        if _choose("default stream", value, ("legacy", "null", "per-thread")) == "per-thread":
            self.settings.language_flags.append("-DCUDA_API_PER_THREAD_DEFAULT_STREAM=1")

    def emit(self, value: str) -> None:
        self.options.emit = _choose("output kind", value, tables.OUTPUTS)

    def strategy(self, value: str) -> None:
        self.settings.strategy = cast("Strategy", _choose("strategy", value, get_args(Strategy)))


def _is_binary(path: str) -> bool:
    return re.search(r"\.(o|obj|a|lo|so[.\d]*)$", path) is not None
