"""Pick the subcommand, and turn whatever it raises into a message and an exit status."""

from __future__ import annotations

import gc
import io
import os
import signal
import sys
from contextlib import suppress
from importlib import import_module
from keyword import iskeyword
from typing import NoReturn

from polylift import __version__, processes
from polylift.diagnostics import Error, InternalError
from polylift.driver.options import UsageError

COMMANDS = {
    "run": "compile (cached) and run a program",
    "cc": "compile and link, as nvcc, gcc or clang would",
    "raise": "print a source's loops and kernels as affine MLIR",
    "opt": "run passes by name on MLIR text",
    "scop": "print the polyhedral model",
    "explain": "say how each kernel and loop nest runs, and why",
    "check": "run a program, and report bad accesses, races and divergent barriers",
    "tune": "time the variants of each kernel, and save the fastest",
    "sparse": "compile a sparse tensor expression, and run it on files",
    "toolkit": "write a folder that Makefiles and CMake take for a CUDA toolkit",
    "doctor": "list the tools and targets found, and how to install the missing ones",
}

_FAULT_IN_INPUT, _WRONG_USAGE, _BUG = 1, 2, 70


def main() -> NoReturn:
    _run_and_exit(sys.argv[1:])


def main_cc() -> NoReturn:
    _run_and_exit(["cc", *sys.argv[1:]])


def stop_children() -> None:
    """Call before leaving by `exec` or `_exit`, which skip Python's own clean-up."""
    if worker := sys.modules.get("polylift.driver.worker"):
        worker.stop_idle_compilers()


def _run_and_exit(arguments: list[str]) -> NoReturn:
    gc.disable()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="surrogateescape")  # file names need not be UTF-8
    end = arguments.index("--") if "--" in arguments else len(arguments)
    own = [argument for argument in arguments[:end] if argument != "--traceback"]
    try:
        status = _dispatch(own, arguments[end:])
        sys.stdout.flush()
    except KeyboardInterrupt as interrupt:
        _die_of(interrupt.args[0] if interrupt.args else signal.SIGINT)
    except BrokenPipeError:
        _die_of(signal.SIGPIPE)
    except Exception as error:  # noqa: BLE001
        status = _report(error, show_traceback=len(own) < end)
    stop_children()
    with suppress(OSError):
        sys.stderr.flush()
    os._exit(status)


def _dispatch(arguments: list[str], program_arguments: list[str]) -> int:
    if not arguments:
        print(_usage(), file=sys.stderr)
        return _WRONG_USAGE
    name, *rest = arguments
    if name == "help" and rest:
        name, rest = rest[0], ["--help"]
    if name in ("-h", "--help", "help"):
        print(_usage())
        return 0
    if {"--version", "-V"} & {name, *rest} and name != "cc":
        print(f"polylift {__version__}")
        return 0
    if name not in COMMANDS and os.path.isfile(name):
        raise UsageError(f"give a command before the file, as in 'polylift run {name}'")
    if name not in COMMANDS:
        raise UsageError(f"unknown command '{name}'; choose from {', '.join(COMMANDS)}")
    command = import_module(f"polylift.cli.{name}{'_' * iskeyword(name)}")
    if {"-h", "--help"} & set(rest):
        print(command.HELP, end="")
        return 0
    status: int = command.main([*rest, *program_arguments])
    return status


def _usage() -> str:
    lines = [f"  {name:9}{summary}" for name, summary in COMMANDS.items()]
    return "\n".join(
        [
            "usage: polylift COMMAND [arguments]",
            "\nCompile CUDA, OpenCL, CUDA Fortran, C and sparse expressions for CPUs and GPUs.",
            "\ncommands:",
            *lines,
            "\n'polylift COMMAND --help' lists a command's options.",
        ]
    )


def _report(error: Exception, show_traceback: bool) -> int:
    if show_traceback:
        import traceback

        traceback.print_exception(error)
    error = processes.as_resource_error("the build", error) or error
    if isinstance(error, Error) and not isinstance(error, InternalError):
        print(error, file=sys.stderr)
        return _WRONG_USAGE if isinstance(error, UsageError) else _FAULT_IN_INPUT
    if isinstance(error, OSError):  # a full disk, a deleted folder: the machine's fault
        print(f"polylift: error: {error}", file=sys.stderr)
        return _FAULT_IN_INPUT
    print(f"polylift: internal error: {InternalError.describing(error)}", file=sys.stderr)
    print("note: this is a bug in polylift; --traceback shows where it happened", file=sys.stderr)
    return _BUG


def _interrupt(number: int, _frame: object) -> NoReturn:
    """Stop the tools that other threads wait for, and unwind, which removes temporary files."""
    processes.interrupt(number)
    raise KeyboardInterrupt(number)


def _die_of(number: int) -> NoReturn:
    """End as other tools do, so that make and the shell see the signal."""
    stop_children()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)
