"""Link objects with the embedded lld, against the system's C and C++ libraries."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from polylift.diagnostics import CompileError, InternalError
from polylift.driver.cache import Entry
from polylift.driver.dependencies import Dependencies, digest, read_make_rule
from polylift.driver.linking import openmp, runtime_parts
from polylift.driver.linking.libraries import SYSTEM_LIBRARIES
from polylift.driver.toolchain import Toolchain, compiler_fingerprint, scratch_folder
from polylift.frontend.clang import DEVELOPMENT_FILES_NOTE, LLVM_VERSION, check, embedded_tool
from polylift.frontend.uncovered import in_linker_messages

# The embedded clang comes without the libraries of the sanitizers and of profiles.
_LLVM_RESOURCES = Path(f"/usr/lib/llvm-{LLVM_VERSION}/lib/clang/{LLVM_VERSION}")
_MLIR_NOTE = """\
note: a kernel in MLIR has no host code, and is launched from Python: polylift.compile("FILE.mlir")
note: a host function in MLIR links with the C or C++ file that has main and calls it
"""
_NO_MAIN_NOTE = """\
note: a program needs a main function; -c only compiles, and Python's polylift.compile needs none
"""
_SCRIPT_NOTE = """\
note: a file with an unknown suffix goes to the linker; -x names the language of a source
"""


def with_runtime(runtime: Path, arguments: Sequence[str], *gpu_runtime: Path) -> list[str]:
    """`arguments`, then the runtime if they need it, and the libraries that it needs."""
    objects = map(str, (*gpu_runtime, runtime))
    if_needed = ["-Wl,--no-whole-archive,--start-lib", *objects, "-Wl,--end-lib"]
    return [*arguments, *if_needed, "-Wl,--as-needed", *SYSTEM_LIBRARIES]


def link(
    tools: Toolchain, arguments: Sequence[str], names: Mapping[str, str]
) -> tuple[bytes, str, list[str]]:
    """The linked file, the warnings and the files read. Messages show objects by their `names`."""
    arguments = runtime_parts.link_arguments(tools, arguments)
    with scratch_folder() as scratch:
        output, rule = scratch / "output", scratch / "rule"
        plan = _linker_arguments(
            tools, [*openmp.link_arguments(tools, arguments), "-o", str(output)]
        )
        outcome = tools.run([*embedded_tool("ld.lld"), *plan, f"--dependency-file={rule}"])
        messages = outcome.messages
        for path, name in names.items():
            messages = messages.replace(path, name)
        if outcome.succeeded:
            return output.read_bytes(), messages, read_make_rule(os.fsdecode(rule.read_bytes()))
    if re.search(r"cannot open \w*crt\w+\.o|unable to find library -l(stdc\+\+|gcc|c)\b", messages):
        messages += f"note: {DEVELOPMENT_FILES_NOTE}\n"
    if uncovered := in_linker_messages(messages):
        messages = uncovered
    if missing := re.search(r"undefined symbol: (__kmpc_\w+)", messages):
        if openmp.library_of(arguments) == "gomp":
            raise openmp.not_covered(missing[1])
        messages += "note: link with the -fopenmp option that the objects were compiled with\n"
    from_mlir = any(name.endswith(".mlir") for name in names.values())
    if from_mlir and re.search(
        r"undefined symbol: (main$|.*__device_stub__)", messages, re.MULTILINE
    ):
        messages += _MLIR_NOTE
    elif re.search(r"undefined symbol: main$", messages, re.MULTILINE):
        messages += _NO_MAIN_NOTE
    if re.search(r"^ld\.lld: error: .*:\d+: (unknown directive|unclosed)", messages, re.MULTILINE):
        messages += _SCRIPT_NOTE
    raise CompileError(messages.rstrip("\n"))


def link_cached(tools: Toolchain, arguments: Sequence[str], names: Mapping[str, str]) -> Entry:
    """The linked file in the cache, with the linker's warnings as its details."""
    key = digest("link", arguments, Path.cwd(), tools.identity, compiler_fingerprint())
    if entry := tools.cache.lookup(key):
        return entry
    started = time.time_ns()
    data, warnings, files = link(tools, arguments, names)
    # Files in the cache are named by their content, which puts them in the key.
    files = [path for path in files if not Path(path).match("shard-?/*.data")]
    folders = [argument[2:] for argument in arguments if argument.startswith("-L")]
    folders += os.environ.get("LIBRARY_PATH", "").split(":")
    libraries = [argument[2:] for argument in arguments if argument.startswith("-l")]
    sought = [f"lib{name}.{suffix}" for name in libraries for suffix in ("so", "a")]
    dependencies = Dependencies.record(files, folders, started, sought)
    return tools.cache.store(key, data, dependencies, warnings)


def archive(tools: Toolchain, members: Sequence[tuple[str, Path]]) -> bytes:
    """A static library of the objects, each under the given name."""
    with scratch_folder() as scratch:
        paths = []
        for number, (name, path) in enumerate(members):
            paths.append(scratch / str(number) / name)
            paths[-1].parent.mkdir()
            paths[-1].symlink_to(path.absolute())
        output = scratch / "output.a"
        check(tools.run([*embedded_tool("ar"), "qcsD", str(output), *map(str, paths)]))
        return output.read_bytes()


def _linker_arguments(tools: Toolchain, arguments: Sequence[str]) -> list[str]:
    """What clang would give the system's linker: it knows the start files and library folders."""
    driver = [*tools.clang.program, "--driver-mode=g++", f"--target={tools.clang.triple}"]
    driver += ["-###", "-Wno-unused-command-line-argument"]
    instrumenting = [each for each in arguments if each.startswith(("-fsanitize=", "-fprofile"))]
    if instrumenting:
        driver += ["-resource-dir", str(_LLVM_RESOURCES)]
    outcome = tools.run([*driver, *arguments])
    lines = outcome.messages.splitlines()
    if errors := [line for line in lines if line.startswith("polylift: error")]:
        raise CompileError("\n".join(errors))
    if not lines or not lines[-1].startswith(' "'):
        raise InternalError(f"clang planned no link\n{outcome.messages}")
    words = re.findall(r'"((?:\\.|[^"\\])*)"', lines[-1])
    plan = [re.sub(r"\\(.)", r"\1", word) for word in words[1:]]
    needed = (Path(word) for word in plan if Path(word).match("libclang_rt.*.a"))
    if instrumenting and not all(library.exists() for library in needed):
        raise CompileError.at(
            None,
            f"{instrumenting[0]} needs LLVM's libraries for instrumented code",
            f"install them: apt install libclang-rt-{LLVM_VERSION}-dev",
        )
    return plan
