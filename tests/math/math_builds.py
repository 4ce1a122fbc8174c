"""Build the math library for a CPU, and call its functions on arrays."""

import ctypes
import platform
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import ziglang

import polylift

ZIG = Path(ziglang.__file__).parent / "zig"
LIBRARY = Path(polylift.__file__).parent / "runtime" / "math" / "library.c"
FLAGS = (
    "-O2 -std=gnu11 -ffreestanding -fno-math-errno -ffp-contract=off -fPIC "
    "-Wall -Wextra -Wdouble-promotion -Werror"
)
ARITY = {"pow": 2, "atan2": 2, "hypot": 2, "fmod": 2, "ldexp": 2, "fast_pow": 2}
SIGNATURE = re.compile(
    r"^define .*?(<.*?>|\w+) @__polylift_(\w+)_v(\d+)\((.*?)\) [\w #]*\{", re.MULTILINE
)


@dataclass(frozen=True)
class Target:
    machine: str
    cpu: str
    bits: int
    needs: str = ""

    def __str__(self):
        return f"{self.cpu}-{self.bits}"

    def runs_here(self):
        features = set(Path("/proc/cpuinfo").read_text().split())
        return platform.machine() == self.machine and features >= set(self.needs.split())

    def clang(self, *arguments):
        cpu = f"-march={self.cpu}" if self.machine == "x86_64" else f"-mcpu={self.cpu}"
        target = [f"--target={self.machine}-linux-gnu", cpu, f"-DVECTOR_BITS={self.bits}"]
        subprocess.run([ZIG, "clang", *target, *FLAGS.split(), *arguments], check=True)


AVX512 = "avx512f avx512vl avx512dq avx512bw avx512cd"
TARGETS = [
    Target("x86_64", "x86-64", 128),
    Target("x86_64", "x86-64-v3", 256, "avx2 fma bmi2"),
    Target("x86_64", "x86-64-v4", 256, AVX512),
    Target("x86_64", "x86-64-v4", 512, AVX512),
    Target("aarch64", "generic", 128),
]


def signatures(target, folder):
    """{(name, lanes): (result type, argument types)}, read from the library's LLVM IR."""
    path = folder / f"{target}.ll"
    target.clang("-S", "-emit-llvm", LIBRARY, "-o", path)
    return {
        (name, int(lanes)): (result, re.findall(r"(?:^|, )(<.*?>|\w+)", arguments))
        for result, name, lanes, arguments in SIGNATURE.findall(path.read_text())
    }


def array_wrapper(name, lanes, result, arguments):
    """LLVM IR for `void NAME_vN(out, x, y, count)`, which calls the function as a kernel would."""
    element = result.strip("<>").split()[-1]
    loads = "".join(
        f"%p{k} = getelementptr {kind.strip('<>').split()[-1]}, ptr %in{k}, i64 %i\n"
        f"%a{k} = load {kind}, ptr %p{k}, align 4\n"
        for k, kind in enumerate(arguments)
    )
    operands = ", ".join(f"{kind} %a{k}" for k, kind in enumerate(arguments))
    return f"""
        define void @{name}_v{lanes}(ptr %out, ptr %in0, ptr %in1, i64 %count) {{
        entry:
            br label %loop
        loop:
            %i = phi i64 [0, %entry], [%next, %loop]
            {loads}
            %y = call {result} @__polylift_{name}_v{lanes}({operands})
            %q = getelementptr {element}, ptr %out, i64 %i
            store {result} %y, ptr %q, align 4
            %next = add i64 %i, {lanes}
            %more = icmp ult i64 %next, %count
            br i1 %more, label %loop, label %done
        done:
            ret void
        }}"""


def link(object_file):
    path = object_file.with_suffix(".so")
    subprocess.run([ZIG, "ld.lld", "-shared", "-Bsymbolic", object_file, "-o", path], check=True)
    ctypes.CDLL("libm.so.6", mode=ctypes.RTLD_GLOBAL)
    return ctypes.CDLL(str(path))


def address(array):
    return ctypes.c_void_p(array.ctypes.data)


class Build:
    """The library as a shared object, with every function inlined into a loop."""

    def __init__(self, target, folder):
        self.target = target
        self.signatures = signatures(target, folder)
        source = folder / f"{target}.ll"
        with source.open("a") as file:
            file.writelines(array_wrapper(*key, *types) for key, types in self.signatures.items())
        target.clang("-Wno-unused-command-line-argument", "-c", source, "-o", f"{source}.o")
        self.shared = link(Path(f"{source}.o"))

    def evaluate(self, name, lanes, arguments):
        count = len(arguments[0])
        padded = [np.resize(a, -(-count // lanes) * lanes) for a in arguments]
        out = np.empty_like(padded[0])
        self.shared[f"{name}_v{lanes}"](
            address(out), address(padded[0]), address(padded[-1]), ctypes.c_long(len(out))
        )
        return out[:count]

    def __call__(self, function, *arguments):
        """The scalar form's results, having checked that the vector form's are the same bits."""
        size = arguments[0].itemsize
        name, lanes = function + "f" * (size == 4), self.target.bits // (8 * size)
        results = self.evaluate(name, 1, arguments)
        if (name, lanes) in self.signatures:
            vector = self.evaluate(name, lanes, arguments)
            same = results.view(f"u{size}") == vector.view(f"u{size}")
            same |= np.isnan(results) & np.isnan(vector)
            assert same.all(), f"{name}: the widths differ at {[a[~same][0] for a in arguments]}"
        return results
