"""The runtime's cases and programs, with it built for AddressSanitizer and ThreadSanitizer."""

import re
from pathlib import Path

import pytest
from processes import call, output_of

from polylift.frontend.clang import INCLUDE_FOLDER, RUNTIME_FOLDER

TESTS = Path(__file__).parents[1]
# One needs a setting. In the other, a child can inherit a lock that gcc's sanitizers hold.
LEFT_OUT = {"missing_features", "fork_during_launches"}
PARTS = ("graphs", "grids", "textures")
PROGRAMS = ("graphs", "grids", "children", "texture_references")
# A process keeps its pool and its modules to the end.
OPTIONS = {
    "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
    "TSAN_OPTIONS": "halt_on_error=1:atexit_sleep_ms=0:allocator_may_return_null=1",
    "POLYLIFT_NUM_THREADS": "3",
}
# A block may return on another thread than it was called on, which upsets a list of calls.
NO_LIST_OF_CALLS = "--param=tsan-instrument-func-entry-exit=0"


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_runtime(polylift, tmp_path, sanitizer):
    flags = ["-g1", "-w", f"-fsanitize={sanitizer}", NO_LIST_OF_CALLS]
    flags += [f"-I{RUNTIME_FOLDER}", f"-I{INCLUDE_FOLDER}"]
    sources = [path for part in (".", *PARTS) for path in (RUNTIME_FOLDER / part).glob("*.c")]
    call("gcc", *flags, "-r", *sources, "-o", "runtime.o", cwd=tmp_path)

    # This one has a single thread, and fills much memory.
    left_out = LEFT_OUT | ({"allocations_do_not_overlap"} if sanitizer == "thread" else set())
    for source in (TESTS / f"runtime/{name}.c" for name in ("pool", "fibers", "launches")):
        call("gcc", *flags, source, "runtime.o", "-lm", cwd=tmp_path)
        for case in sorted(set(re.findall(r"CASE\((\w+)\)", source.read_text())) - left_out):
            assert output_of(tmp_path / "a.out", case, env=OPTIONS).endswith("ok\n")

    for name in PROGRAMS:
        polylift("cc", "-c", TESTS / f"features/{name}.cu", "-o", tmp_path / "program.o")
        # The first definitions win over the runtime that the object carries.
        call("g++", *flags, "-Wl,-z,muldefs", "runtime.o", "program.o", cwd=tmp_path)
        assert output_of(tmp_path / "a.out", env=OPTIONS) == "ok\n"
