"""Run the `polylift` command in a fork of an interpreter that has imported the compiler.

Importing takes longer than compiling a small kernel. Each command is still a process of its own, as
is its device compiler, so no state passes from one test to the next.
"""

import gc
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

_PRELOADED = (
    *("cli.cc", "cli.explain", "cli.main", "cli.opt", "cli.raise_", "cli.run", "cli.scop"),
    *("driver.gpu.unit", "driver.nests.host_code", "driver.mlir_input", "driver.nests.compiler"),
    *("driver.nests.search", "driver.opencl.pipeline", "driver.passes", "driver.gpu_pipeline"),
    *("driver.spirv_pipeline", "driver.worker", "backend.gpu.module", "frontend.launches"),
    "frontend.nvcc.dialect",
)
_idle = []


def run(arguments, env, cwd, text, timeout):
    """As `subprocess.run` would, with `text` as the standard input."""
    try:
        server = _idle.pop()
    except IndexError:
        server = subprocess.Popen(
            [sys.executable, "-P", __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1"},
        )
    with tempfile.TemporaryDirectory(prefix="streams-") as folder:
        streams = [Path(folder, name) for name in ("in", "out", "err")]
        streams[0].write_text(text, errors="surrogateescape")
        pickle.dump((arguments, env, os.path.abspath(cwd), streams, timeout), server.stdin)
        server.stdin.flush()
        status = pickle.load(server.stdout)
        out, err = (path.read_text(errors="surrogateescape") for path in streams[1:])
    _idle.append(server)
    if status == -signal.SIGALRM:
        raise subprocess.TimeoutExpired(arguments, timeout, out, err)
    return subprocess.CompletedProcess(arguments, status, out, err)


def stop():
    while _idle:
        _idle.pop().communicate()


class Fork:
    """What a device compiler needs of `subprocess.Popen`, for a fork that calls `function`."""

    def __init__(self, function):
        (their_input, our_output), (our_input, their_output) = os.pipe(), os.pipe()
        self.pid, self.returncode = os.fork(), None
        if not self.pid:
            os.dup2(their_input, 0)
            os.dup2(their_output, 1)
            os.closerange(3, max(their_input, our_output, our_input, their_output) + 1)
            function()
        os.close(their_input)
        os.close(their_output)
        self.stdin, self.stdout = os.fdopen(our_output, "wb", 0), os.fdopen(our_input, "rb", 0)

    def wait(self, options=0):
        if self.returncode is None and (found := os.waitpid(self.pid, options))[0]:
            self.returncode = os.waitstatus_to_exitcode(found[1])
        return self.returncode

    def poll(self):
        return self.wait(os.WNOHANG)

    def kill(self):
        if self.poll() is None:
            os.kill(self.pid, signal.SIGKILL)


def _become_command(arguments, env, cwd, streams, timeout):
    from polylift.cli.main import main
    from polylift.driver import worker

    signal.alarm(timeout)  # outlives an exec
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for number, path in enumerate(streams):
        opened = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
        os.dup2(opened, number)
        os.close(opened)
    sys.stdin = sys.__stdin__ = os.fdopen(0, closefd=False)
    sys.stdout = os.fdopen(1, "w", closefd=False)
    worker.adopt(Fork(lambda: worker.serve(eager=False)))
    sys.argv = ["polylift", *arguments]
    main()


def _serve():
    gc.disable()
    for name in _PRELOADED:
        import_module(f"polylift.{name}")
    gc.freeze()
    while sys.stdin.buffer.peek(1):
        request = pickle.load(sys.stdin.buffer)
        if not (pid := os.fork()):
            _become_command(*request)
        pickle.dump(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), sys.stdout.buffer)
        sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    _serve()
