"""The spellings that nvcc, gcc and clang accept, and what each means here."""

LANGUAGES = {
    "c": "c",
    "c++": "c++",
    "cu": "cuda",
    "cuda": "cuda",
    "cl": "cl",
    "opencl": "cl",
    "mlir": "mlir",
    **dict.fromkeys(("fortran", "cuf", "cuda-fortran"), "cuda-fortran"),
    **dict.fromkeys(("f90", "f95"), "fortran"),
    "assembler": "assembler",
    "assembler-with-cpp": "assembler-with-cpp",
}
_FORTRAN_SUFFIXES = (".f90", ".f95", ".f03", ".f08", ".f18", ".f", ".for", ".ftn", ".f77", ".fpp")
SUFFIXES = {
    ".c": "c",
    **dict.fromkeys((".cc", ".cpp", ".cxx", ".c++", ".cp", ".C", ".CPP"), "c++"),
    **dict.fromkeys((".cu", ".CU"), "cuda"),
    ".cl": "cl",
    ".mlir": "mlir",
    **dict.fromkeys((".cuf", ".CUF"), "cuda-fortran"),
    **dict.fromkeys((*_FORTRAN_SUFFIXES, *map(str.upper, _FORTRAN_SUFFIXES)), "fortran"),
    ".s": "assembler",
    ".S": "assembler-with-cpp",
}
UNSUPPORTED_LANGUAGES = {
    "clcpp": "C++ for OpenCL",
    "ptx": "PTX input",
    "hip": "HIP",
}

OUTPUTS = ("exe", "obj", "shared", "mlir", "llvm", "asm", "ptx", "cubin", "hsaco", "spirv")
OUTPUT_SUFFIXES = {
    ".mlir": "mlir",
    ".ll": "llvm",
    ".s": "asm",
    ".ptx": "ptx",
    ".cubin": "cubin",
    ".hsaco": "hsaco",
    ".spv": "spirv",
}
# Of several, the one that stops the build earliest counts: the first here.
STAGES = {
    "-M": "make-rule",
    "-MM": "make-rule",
    "-E": "preprocessed",
    "-ptx": "ptx-file",
    "-S": "asm-file",
    "-cubin": "cubin",
    "-c": "obj",
    "-dc": "obj",
    "-dw": "obj",
    "-lib": "archive",
    "-dlink": "device-link",
    "-r": "relocatable",
    "-shared": "shared",
}

ALIASES = {
    "--compile": "-c",
    "--compiler-options": "-Xcompiler",
    "--compiler-bindir": "-ccbin",
    "--cuda": "-cuda",
    "--cuda-gpu-arch": "-arch",
    "--default-stream": "-default-stream",
    "--define-macro": "-D",
    "--dependency-output": "-MF",
    "--dependency-target-name": "-MT",
    "--debug": "-g",
    "--device-c": "-dc",
    "--device-link": "-dlink",
    "--device-w": "-dw",
    "--disable-warnings": "-w",
    "--dryrun": "-dryrun",
    "--fmad": "-fmad",
    "--ftemplate-backtrace-limit": "-ftemplate-backtrace-limit",
    "--ftemplate-depth": "-ftemplate-depth",
    "--generate-code": "-gencode",
    "--generate-dependencies": "-M",
    "--generate-dependencies-with-compile": "-MD",
    "--generate-dependency-targets": "-MP",
    "--generate-nonsystem-dependencies": "-MM",
    "--generate-nonsystem-dependencies-with-compile": "-MMD",
    "--gpu-architecture": "-arch",
    "--include-path": "-I",
    "--language": "-x",
    "--lib": "-lib",
    "--library": "-l",
    "--library-path": "-L",
    "--linker-options": "-Xlinker",
    "--no-exceptions": "-fno-exceptions",
    "-noeh": "-fno-exceptions",
    "--offload-arch": "-arch",
    "--options-file": "-optf",
    "--output-directory": "-odir",
    "--output-file": "-o",
    "--pre-include": "-include",
    "--preprocess": "-E",
    "--profile": "-pg",
    "--ptx": "-ptx",
    "--ptxas-options": "-Xptxas",
    "--cubin": "-cubin",
    "--fatbin": "-fatbin",
    "--relocatable-device-code": "-rdc",
    "--relocatable-link": "-r",
    "--run": "-run",
    "--run-args": "-run-args",
    "--shared": "-shared",
    "--std": "-std",
    "--system-include": "-isystem",
    "--undefine-macro": "-U",
    "--verbose": "-v",
    "--Wconversion": "-Wconversion",
    "--Werror": "-Werror",
    "--Wno-deprecated-declarations": "-Wno-deprecated-declarations",
    "--Wreorder": "-Wreorder",
    "--x": "-x",
    "-export-dynamic": "-rdynamic",
    "-m": "--machine",
    "-mcpu": "-march",
    "-use_fast_math": "--use_fast_math",
    "--use-fast-math": "--use_fast_math",
}

# Flags whose value may follow with nothing between.
JOINED = (
    *("-isystem", "-iquote", "-idirafter", "-include", "-MF", "-MT", "-MQ"),
    *("-I", "-D", "-U", "-L", "-l", "-o", "-x", "-J"),
)

UNSUPPORTED = {
    "-m32": "32-bit code",
    "-fatbin": "NVIDIA's container of GPU code",
    **dict.fromkeys(("-optix-ir", "--optix-ir"), "OptiX's IR"),
    **dict.fromkeys(("-ltoir", "--ltoir"), "NVIDIA's link-time IR"),
    **dict.fromkeys(("-astoolspatch", "--compile-as-tools-patch"), "a patch for NVIDIA's tools"),
    **dict.fromkeys(("-sanitize", "--sanitize"), "NVIDIA's checks of device code"),
    **dict.fromkeys(("-hls", "--host-linker-script"), "a linker script for NVIDIA's sections"),
    **dict.fromkeys(("-aug-hls", "--augment-host-linker-script"), "a linker script"),
    **dict.fromkeys(("-qpp-config", "--qpp-config"), "QNX"),
    **dict.fromkeys(("-clean", "--clean-targets"), "deleting what a command would write"),
    **dict.fromkeys(("-fdevice-sanitize", "--fdevice-sanitize"), "NVIDIA's checks of device code"),
    **dict.fromkeys(("-stdlib", "--stdlib"), "a choice of the C++ library"),
    **{
        f"{dashes}{name}": "tile programming"
        for name in ("enable-tile", "tile-only", "tilebc", "tilecubin", "tilefatbin")
        for dashes in ("-", "--")
    },
    "--no-align-double": "the layout of 32-bit code",
}
# gcov needs a file of notes beside each object, in the format of the installed gcc.
GCOV = ("--coverage", "-coverage", "-ftest-coverage", "-fprofile-arcs")

# These only steer NVIDIA's code generator or tools, or permit what polylift always does.
IGNORED_WITH_VALUE = (
    *("-Xnvlink", "--nvlink-options", "-Xcudafe", "-Xcicc"),
    *("-Xfatbin", "-Xcuda-ptxas", "-Xarchive", "--archive-options", "--param"),
    *("-code", "--gpu-code", "-cudart", "--cudart"),
    *("-cudadevrt", "--cudadevrt", "-t", "--threads"),
    *("-prec-div", "--prec-div", "-prec-sqrt", "--prec-sqrt"),
    *("-split-compile", "--split-compile", "-keep-dir", "--keep-dir", "-dopt", "--dopt"),
    *("-diag-suppress", "--diag-suppress", "-diag-warn", "--diag-warn", "-diag-error"),
    *("--diag-error", "--cuda-path", "-cuda-path", "-compress-mode", "--compress-mode"),
    *("-static-global-template-stub", "--static-global-template-stub"),
    *("-device-entity-has-hidden-visibility", "--device-entity-has-hidden-visibility"),
    *("-arbin", "--archiver-binary", "-ldir", "--libdevice-directory"),
    *("-target-dir", "--target-directory", "-opt-info", "--optimization-info"),
    *("-Ofc", "--Ofast-compile", "-split-compile-extended", "--split-compile-extended"),
    *("-fdevice-time-trace", "--fdevice-time-trace", "-time", "--time", "-e", "--entries"),
    *("-idp", "--input-drive-prefix", "-ddp", "--dependency-drive-prefix", "-dp", "--drive-prefix"),
    *("-brief-diag", "--brief-diagnostics", "-jtd", "--jump-table-density"),
    *("-device-stack-protector", "--device-stack-protector", "-frandom-seed", "--frandom-seed"),
    *("-Xnvprune", "--nvprune-options", "-Xtileiras", "--tileiras-options"),
    *("-apply-controls", "--apply-controls", "-fmax-errors", "--fmax-errors"),
    *("-Xopencc", "--opencc-options", "-Xnvvm", "--gpu-name"),
)
NVCC_WARNING_KINDS = (
    *("all-warnings", "cross-execution-space-call", "reorder", "default-stream-launch"),
    *("missing-launch-bounds", "ext-lambda-captures-this", "deprecated-declarations"),
)
_IGNORED_NVCC = (
    r"G|device-debug|lineinfo|generate-line-info|expt-[-\w]+|extended-lambda|keep|save-temps"
    r"|res-usage|resource-usage|src-in-ptx|source-in-ptx|restrict|link|dlto|lto|t\d+"
    r"|Wno-deprecated-gpu-targets|forward-unknown-to-host-(compiler|linker)|forward-unknown-opts"
    r"|allow-unsupported-compiler|extra-device-vectorization|no-compress|use-local-env"
    r"|(no-)?display-error-number|no-host-device-(initializer-list|move-forward)"
    r"|Wdefault-stream-launch|Wmissing-launch-bounds|Wext-lambda-captures-this"
    r"|objtemp|objdir-as-tempdir|force-cl-env-setup|dlink-time-opt|gen-opt-lto|nohdinitlist"
    r"|nohdmoveforward|noprof|dont-use-profile|fdevice-syntax-only|nodlink|no-device-link|m64"
    r"|keep-device-functions|ewp|extensible-whole-program|(no-)?err-no|reloc-ptx|relocatable-ptx"
    r"|jobserver|forward-slash-prefix-opts|Wno-deprecated-gpu-architectures"
    r"|simt-only|prune|skip-ptx-semantics-check|utf-8"
    rf"|Werror=(({'|'.join(NVCC_WARNING_KINDS)}),?)+"
)
# Tuning and reports that only gcc has. Objects are never bitcode, so that any linker takes them.
_IGNORED_GCC = (
    r"pipe|stdlib=libstdc\+\+|fno-permissive|f(no-)?(lto(=.*)?|fat-lto-objects|use-linker-plugin|gnu-unique)"
    r"|fuse-ld=.*|fopt-info.*|f(no-)?(tree|ipa|loop|sched|graphite)-.*|fdiagnostics-color.*"
    r"|f(no-)?(color-diagnostics|aggressive-loop-optimizations|predictive-commoning)"
    r"|f(no-)?(gcse.*|schedule-.*|prefetch-loop-arrays|unroll-all-loops|peel-loops|tracer|web)"
    r"|f(no-)?(rename-registers|expensive-optimizations|vect-cost-model.*|var-tracking.*|ivopts)"
    r"|f(no-)?(lifetime-dse.*|strength-reduce|inline-limit.*|split-loops|unswitch-loops|concepts)"
    r"|fabi-version=.*|fext-numeric-literals|mfpmath=sse|m(no-)?avx256-split-.*"
    r"|fno-(gpu|cuda)-rdc|fcuda-(fast-math|flush-denormals-to-zero)"
)
IGNORED = rf"--?({_IGNORED_NVCC})|-({_IGNORED_GCC})"

# OpenCL's build options. The others permit what polylift does anyway, or steer other compilers.
OPENCL_FORWARDED = (
    *("-cl-single-precision-constant", "-cl-mad-enable", "-cl-no-signed-zeros"),
    *("-cl-unsafe-math-optimizations", "-cl-finite-math-only", "-cl-fast-relaxed-math"),
)
OPENCL_IGNORED = (
    r"-cl-(denorms-are-zero|fp32-correctly-rounded-divide-sqrt|opt-disable|strict-aliasing"
    r"|uniform-work-group-size|no-subgroup-ifp|kernel-arg-info|(nv|intel)-.*)"
)

# The -f flags that change what a source means, so that both halves must have them.
_DIALECT = (
    r"(un)?signed-char|short-(enums|wchar)|pack-struct.*|exceptions|rtti|char8_t|ms-extensions"
    r"|wrapv|operator-names|(template|constexpr|bracket)-.*|error-limit=.*"
    r"|sized-deallocation|aligned-(new|allocation)|(macro|file)-prefix-map=.*"
)

# Where clang warns and gcc does not, -Werror must not stop a build that nvcc finishes.
ONLY_CLANG_WARNS = (
    *("unused-private-field", "unused-lambda-capture", "unused-const-variable", "unused-function"),
    *("unneeded-internal-declaration", "mismatched-tags", "missing-braces", "self-assign"),
    *("inconsistent-missing-override", "unused-but-set-variable", "unknown-pragmas", "gnu"),
    *("implicit-const-int-float-conversion", "absolute-value", "literal-conversion", "nvcc-compat"),
    *(
        "unknown-attributes",
        "ignored-attributes",
        "cuda-compat",
        "deprecated-copy",
        "c99-extensions",
    ),
)

# The first pattern that matches says which tools get the flag.
FORWARDED = (
    (
        r"-Wl,.*|-(static(-lib[\w+]+|-pie)?|shared-libgcc|rdynamic|s|pie|no-pie|nostdlib|nostartfiles)",
        {"link"},
    ),
    (r"-pthread|--sysroot=.*|--gcc-(toolchain|install-dir)=.*", {"language", "link"}),
    (r"-pg|-f(no-)?(sanitize|profile).*|-f(no-)?openmp(=.*)?", {"host", "link"}),
    (r"-Wa,.*", {"host"}),
    (r"-W.*|-w|-pedantic(-errors)?|-ansi|-trigraphs", {"language"}),
    (rf"-f(no-)?({_DIALECT})", {"language"}),
    (r"-g(\d|gdb\d?|dwarf(-\d)?|line-tables-only|z)?|-[fm].+|-Rpass.*", {"host"}),
)

TOOLKIT_MARKER = "polylift.json"  # in a folder that `polylift toolkit` wrote

# The CUDA runtime is built in. Makefiles often name the others without using them, and a program
# that does use one is told so at its #include.
NVIDIA_LIBRARIES = (
    r"(cuda|cudart|cudadevrt|culibos|cublas|cublasLt|cufft|curand|cusparse|cusolver|cudnn|cupti"
    r"|cufftw|nvrtc|nvToolsExt|nvtx3interop|nvidia-ml|nvJitLink|nvjpeg|nccl|cutensor|cufile"
    r"|cusparseLt|cusolverMg|npp[cs]|nppi(al|cc|com|dei|f|g|m|st|su|tc)?)(_static)?"
)
