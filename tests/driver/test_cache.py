"""A cached build is reused exactly when building again would give the same program."""

import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from polylift.driver.cache import Cache
from polylift.driver.dependencies import Dependencies, digest

MAIN = '#include <stdio.h>\n#include "value.h"\nint main(void) { printf("%d", VALUE); }\n'


@pytest.fixture
def project(tmp_path):
    for folder in ("early", "late"):
        (tmp_path / folder).mkdir()
    (tmp_path / "main.c").write_text(MAIN)
    (tmp_path / "late/value.h").write_text("#define VALUE 1\n")
    return tmp_path


@pytest.fixture
def run(polylift, project):
    def run(*flags, **keywords):
        return polylift("run", "main.c", "-Iearly", "-Ilate", *flags, cwd=project, **keywords)

    return run


@pytest.fixture
def run_object(polylift, project):
    """As `run`, but gcc links, which saves building the runtime in a new cache or environment."""

    def run(*flags, **keywords):
        polylift("cc", "-c", "main.c", "-Iearly", "-Ilate", *flags, cwd=project, **keywords)
        subprocess.run(["gcc", "main.o"], cwd=project, check=True)
        return subprocess.check_output([project / "a.out"], text=True)

    return run


def test_a_second_run_starts_no_tool_even_after_a_touch(run, project):
    assert "ld.lld" in run("-v").stderr
    (project / "main.c").touch()
    (project / "late/value.h").touch()
    again = run("-v")
    assert (again.stdout, again.stderr) == ("1", "")


def test_a_cached_run_imports_nothing_heavy(run):
    run()
    imports = run(env={"PYTHONPROFILEIMPORTTIME": 1}).stderr
    assert "polylift.driver.cache" in imports
    assert not [name for name in ("xdsl", "llvmlite", "numpy") if name in imports]


def test_an_edit_that_keeps_size_and_time_is_seen(run, project):
    header = project / "late/value.h"
    before = header.stat()
    assert run().stdout == "1"
    header.write_text("#define VALUE 2\n")
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run().stdout == "2"


def test_new_headers_that_shadow_or_are_probed_for_are_seen(run, project):
    assert run().stdout == "1"
    (project / "early/value.h").write_text("#define VALUE 2\n")
    assert run().stdout == "2"
    (project / "value.h").write_text(
        "#if __has_include(<sub/new.h>)\n#define VALUE 4\n#else\n#define VALUE 3\n#endif\n"
    )
    assert run().stdout == "3"
    (project / "late/sub").mkdir()
    (project / "late/sub/new.h").touch()
    assert run().stdout == "4"


def test_flags_and_environment_are_part_of_the_key(run, run_object, project):
    (project / "late/value.h").write_text("#include <other.h>\n")
    for number in (5, 6):
        (project / str(number)).mkdir()
        (project / str(number) / "other.h").write_text(f"#define VALUE {number} * SCALE\n")
    assert run("-DSCALE=1", env={"CPATH": "5"}).stdout == "5"
    assert run("-DSCALE=1", env={"CPATH": "6"}).stdout == "6"
    assert run("-DSCALE=2", env={"CPATH": "6"}).stdout == "12"
    assert run_object("-DSCALE=1", env={"C_INCLUDE_PATH": "5"}) == "5"
    assert run_object("-DSCALE=1", env={"C_INCLUDE_PATH": "6"}) == "6"


def test_a_changed_or_shadowing_library_is_linked_again(run, polylift, project):
    (project / "late/value.h").write_text("int value(void);\n#define VALUE value()\n")
    for number, folder in ((7, "late"), (8, "late"), (9, "early")):
        (project / "value.c").write_text(f"int value(void) {{ return {number}; }}\n")
        polylift("cc", "-lib", "value.c", "-o", f"{folder}/libvalue.a", cwd=project)
        assert run("-Learly", "-Llate", "-lvalue").stdout == str(number)


def test_a_file_that_the_assembler_includes_counts(run, project):
    (project / "late/value.h").write_text(
        '__asm__(".include \\"value.s\\"");\nextern int value;\n#define VALUE value\n'
    )
    for number in "12":
        (project / "value.s").write_text(f".data\n.globl value\nvalue: .long {number}\n.text\n")
        assert run().stdout == number


def test_a_time_in_a_macro_is_never_kept(run):
    for _ in range(2):
        assert "main.c" in run("-v", "-DBUILT=__TIME__").stderr


def test_a_header_that_only_device_code_includes_counts(polylift, tmp_path):
    (tmp_path / "main.cu").write_text("""
        #ifdef __CUDA_ARCH__
        #include "device only.h"
        #else
        #define VALUE 0
        #endif
        __global__ void show() { printf("%d", VALUE); }
        int main() { show<<<1, 1>>>(); return cudaDeviceSynchronize(); }
    """)
    for value in "12":
        (tmp_path / "device only.h").write_text(f"#define VALUE {value}\n")
        assert polylift("run", "main.cu", cwd=tmp_path).stdout == value
    assert polylift("run", "main.cu", "-v", cwd=tmp_path).stderr == ""


def test_the_precompiled_header_does_not_hide_macros_or_folders(polylift, tmp_path):
    def precompiled(source, *flags):
        (tmp_path / "main.cu").write_text(source)
        return "include-pch" in polylift("explain", "main.cu", "-v", *flags, cwd=tmp_path).stderr

    assert precompiled("static_assert(UNRELATED == 4);", "-DUNRELATED=4", "-I.")
    assert not precompiled("auto pointer = renamed;", "-DcudaDeviceReset=renamed")
    (tmp_path / "string.h").write_text("#include_next <string.h>\n#define WRAPPED 1\n")
    assert not precompiled("static_assert(WRAPPED);", "-I.")


def test_warnings_are_replayed(run, project):
    (project / "late/value.h").write_text("#warning look here\n#define VALUE 1\n")
    first = run().stderr
    assert "warning: look here" in first
    assert run().stderr == first


def test_concurrent_builds_share_an_empty_cache_and_survive_damage(run, run_object, project):
    environment = {"POLYLIFT_CACHE_DIR": project / "cache"}
    with ThreadPoolExecutor(4) as pool:
        outputs = list(pool.map(lambda _: run(env=environment).stdout, range(4)))
    assert outputs == ["1"] * 4
    for suffix in ("data", "record"):
        for path in (project / "cache").rglob(f"*.{suffix}"):
            path.write_bytes(path.read_bytes()[:-7] + b"damaged")
        assert run_object(env=environment) == "1"


def test_an_unwritable_cache_falls_back_with_a_warning(polylift, project):
    environment = {"POLYLIFT_CACHE_DIR": project / "main.c/cache", "TMPDIR": project / "early"}
    done = polylift("cc", "-c", "main.c", "-Ilate", cwd=project, env=environment)
    assert "warning: cannot write to the cache" in done.stderr
    subprocess.run(["gcc", "main.o"], cwd=project, check=True)
    assert subprocess.check_output([project / "a.out"]) == b"1"


def test_entries_used_longest_ago_are_evicted(tmp_path):
    cache = Cache(tmp_path, limit=160_000)
    keys = [digest(number) for number in range(400)]
    for age, key in enumerate(keys):
        cache.store(key, key.encode() * 64, Dependencies())
        long_ago = time.time() - 100_000 + age
        for path in tmp_path.glob("*/*"):
            if path.stat().st_mtime > long_ago:
                os.utime(path, (long_ago, long_ago))
    assert sum(path.stat().st_size for path in tmp_path.glob("*/*")) <= cache.limit
    assert cache.lookup(keys[0]) is None
    assert cache.lookup(keys[-1]).path.read_bytes() == keys[-1].encode() * 64


def test_a_file_edited_during_the_build_is_not_recorded(tmp_path):
    (tmp_path / "header.h").touch()
    changed = (tmp_path / "header.h").stat().st_ctime_ns
    assert Dependencies.record([str(tmp_path / "header.h")], [], changed - 1) is None
    assert Dependencies.record([str(tmp_path / "header.h")], [], changed + 1).unchanged()
