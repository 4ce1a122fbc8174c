"""Run the device compiler in a child process.

A fatal error in LLVM aborts the process that it happens in, and that must be neither a user's
interpreter nor the command, which owes a message. The child also imports xDSL and LLVM while the
parent waits for clang, and stays for the next source.
"""

from __future__ import annotations

import atexit
import errno
import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, cast

from polylift import processes
from polylift.diagnostics import CompileError, InternalError
from polylift.driver.device_job import DeviceJob, DeviceResult, KernelReport
from polylift.driver.options import UsageError

if TYPE_CHECKING:
    from polylift.sparsifier.problem import Plan, Problem

_NAME = "the device compiler"
_STACK_BYTES = 1 << 30  # address space only; passes recurse over nested regions and expressions
_LEAST_STACK_BYTES = 1 << 20
_RECURSION_LIMIT = 200_000
_SECONDS_BEFORE_COLLECTING = 1  # a command has usually ended by then, and saved the work
_START = """\
import gc, sys
gc.disable()
eager, root, *rest = sys.argv[1:]
sys.path = [root] * (root not in sys.path) + sys.path + rest
from polylift.driver.worker import serve
serve(eager == "True")
"""


def _spawn(eager: bool) -> subprocess.Popen[bytes]:
    """Unless it is `eager`, the child imports only what its jobs need."""
    root = str(Path(__file__).parents[2])
    return processes.start(
        [sys.executable, "-P", "-c", _START, str(eager), root, *map(str, sys.path)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
        # Equal input must give equal code, and NumPy's BLAS would start a thread a core.
        env={**os.environ, "PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1"},
    )


class DeviceCompiler:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self._process = process
        self._requests = cast("IO[bytes]", self._process.stdin)
        self._replies = cast("IO[bytes]", self._process.stdout)

    def compile(self, ir_text: str, job: DeviceJob) -> DeviceResult:
        return cast("DeviceResult", self._call("pipeline.compile_device", ir_text, job))

    def compile_opencl(self, ir_text: str, job: DeviceJob) -> DeviceResult:
        return cast("DeviceResult", self._call("opencl.pipeline.compile_opencl", ir_text, job))

    def compile_mlir(self, text: str, name: str, job: DeviceJob) -> DeviceResult:
        return cast("DeviceResult", self._call("mlir_input.compile_mlir", text, name, job))

    def link(self, texts: dict[str, str], job: DeviceJob) -> DeviceResult:
        return cast("DeviceResult", self._call("gpu_pipeline.compile_linked", texts, job))

    def compile_sparse(self, problem: Problem, job: DeviceJob) -> tuple[DeviceResult, Plan]:
        result = self._call("sparse.pipeline.compile_sparse", problem, job)
        return cast("tuple[DeviceResult, Plan]", result)

    def finish_fortran(self, *arguments: object) -> tuple[str, tuple[str, ...], tuple[str, ...]]:
        result = self._call("fortran.llvm_steps.finish", *arguments)
        return cast("tuple[str, tuple[str, ...], tuple[str, ...]]", result)

    def join_fortran(self, own: str, others: list[str], for_linker: bool) -> str:
        return cast("str", self._call("fortran.llvm_steps.join", own, others, for_linker))

    def optimise_nests(self, ir_text: str, job: object) -> tuple[str, tuple[KernelReport, ...]]:
        result = self._call("nests.search.optimise_nests", ir_text, job)
        return cast("tuple[str, tuple[KernelReport, ...]]", result)

    def run_passes(self, text: str, pipeline: str, name: str) -> str:
        return cast("str", self._call("passes.run_on_text", text, pipeline, name))

    def describe_passes(self) -> list[tuple[str, str]]:
        return cast("list[tuple[str, str]]", self._call("passes.describe_passes"))

    def pipeline_text(self, strategy: str, from_mlir: bool) -> str:
        return cast("str", self._call("passes.pipeline_text", strategy, from_mlir))

    def gpu_pipeline_text(self, job: DeviceJob) -> str:
        return cast("str", self._call("passes.gpu_pipeline_text", job))

    def choices_text(self, choice: object, target: str) -> str:
        return cast("str", self._call("passes.choices_text", choice, target))

    def pass_names(self) -> list[str]:
        return cast("list[str]", self._call("pipeline.pass_names"))

    def alive(self) -> bool:
        return self._process.poll() is None

    def disconnect(self) -> None:
        self._requests.close()
        self._replies.close()

    def stop(self) -> None:
        self.disconnect()
        self._process.kill()
        self._process.wait()

    def _call(self, function: str, *arguments: object) -> object:
        folder = "/"
        with suppress(FileNotFoundError):
            folder = os.getcwd()
        try:
            _send(self._requests, (folder, function, arguments))
            result, error, trace = _receive(self._replies)
        except (EOFError, BrokenPipeError):
            code = self._process.wait()
            processes.check_ending(_NAME, code, os.strerror(code) if code == errno.ENOMEM else "")
            how = f"died ({signal.strsignal(-code)})" if code < 0 else f"exited with status {code}"
            raise InternalError(f"{_NAME} {how}") from None
        except BaseException:
            processes.kill(self._process)  # its reply would be taken for the next request's
            raise
        if error:
            raise error from _ChildTracebackError(trace)
        return result


class _ChildTracebackError(Exception):
    """Shows where in the child an error was raised."""


_idle: list[DeviceCompiler] = []


@contextmanager
def device_compiler(eager: bool = True) -> Iterator[DeviceCompiler]:
    """A compiler for the calling thread alone. It starts at once, so enter early."""
    try:
        compiler = _idle.pop()
    except IndexError:
        compiler = DeviceCompiler(_spawn(eager))
    if not compiler.alive():
        compiler.stop()
        compiler = DeviceCompiler(_spawn(eager))
    try:
        yield compiler
    finally:
        _idle.append(compiler)


def start_device_compiler() -> None:
    """Let a compiler get its imports done before it is needed."""
    with device_compiler():
        pass


def adopt(process: subprocess.Popen[bytes]) -> None:
    """Use a child that is in `serve` already, before starting any other."""
    _idle.append(DeviceCompiler(process))


@atexit.register
def stop_idle_compilers() -> None:
    while _idle:
        _idle.pop().stop()


def _leave_compilers_to_parent() -> None:
    while _idle:
        compiler = _idle.pop()
        compiler.disconnect()
        compiler.alive()  # learns that the process is not this one's child


os.register_at_fork(after_in_child=_leave_compilers_to_parent)


def _send(pipe: IO[bytes], message: object) -> None:
    data = pickle.dumps(message)
    rest = memoryview(len(data).to_bytes(8) + data)
    while rest:
        rest = rest[pipe.write(rest) :]


def _receive(pipe: IO[bytes]) -> Any:
    def read(count: int) -> bytes:
        data = bytearray()
        while len(data) < count:
            if not (part := pipe.read(count - len(data))):
                raise EOFError
            data += part
        return bytes(data)

    return pickle.loads(read(int.from_bytes(read(8))))


def serve(eager: bool) -> None:
    """The child's side. It leaves as soon as the parent does, even in the middle of a job."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    replies = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)
    sys.setrecursionlimit(_RECURSION_LIMIT)
    with suppress(Exception):  # a failure repeats in `_answer`, which can report it
        if eager:
            import polylift.driver.pipeline  # noqa: F401
    gc.freeze()
    try:
        while True:
            folder, function, arguments = _receive(sys.stdin.buffer)
            with suppress(OSError):
                os.chdir(folder)  # the parent may have moved, and deleted the folder that it left
            _start_on_large_stack(replies, function, arguments)
    except EOFError:
        os._exit(0)
    except MemoryError:
        os._exit(errno.ENOMEM)


def _start_on_large_stack(replies: IO[bytes], function: str, arguments: tuple[object]) -> None:
    size = _STACK_BYTES
    while True:
        threading.stack_size(size)
        try:
            threading.Thread(target=_answer, args=(replies, function, arguments)).start()
        except RuntimeError:  # address space is limited
            size //= 4
            if size < _LEAST_STACK_BYTES:
                raise MemoryError from None
        else:
            return


def _answer(replies: IO[bytes], function: str, arguments: tuple[object]) -> None:
    reply: tuple[object, Exception | None, str]
    try:
        module, name = function.rsplit(".", 1)
        reply = getattr(import_module(f"polylift.driver.{module}"), name)(*arguments), None, ""
    except UsageError as error:
        reply = None, UsageError(error.message), ""
    except CompileError as error:
        reply = None, CompileError(str(error)), traceback.format_exc()
    except RecursionError as error:
        from polylift.ir.limits import too_deep

        reply = None, too_deep(error), traceback.format_exc()
    except BaseException as error:  # noqa: BLE001
        shortage = processes.as_resource_error(_NAME, error)
        reply = (
            None,
            shortage or InternalError(InternalError.describing(error)),
            traceback.format_exc(),
        )
    sys.stdout.flush()
    sys.stderr.flush()
    try:
        _send(replies, reply)
    except Exception:  # noqa: BLE001
        traceback.print_exc()
        os._exit(1)
    time.sleep(_SECONDS_BEFORE_COLLECTING)
    gc.collect()
