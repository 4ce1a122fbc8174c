"""Each object's host code finds its own kernels, and stored code says which version wrote it."""

import pickle

import pytest

import polylift as library
from polylift.driver import stored
from polylift.driver.cache import Cache
from polylift.driver.dependencies import Dependencies, digest

SHOW = """
    static __global__ void show() { printf("%s"); }
    void run_%s() { show<<<1, 1>>>(); cudaDeviceSynchronize(); }
"""


def compile_twins(polylift, folder, *flags):
    """Two objects from one text under one name, which differ only in a header."""
    (folder / "show.cu").write_text('#include "chosen.h"\n')
    for name in "ab":
        (folder / "chosen.h").write_text(SHOW % (name, name))
        polylift("cc", "-c", "show.cu", "-o", f"{name}.o", *flags, cwd=folder)
    (folder / "main.cpp").write_text("void run_a(), run_b();\nint main() { run_a(); run_b(); }\n")


def test_sources_that_differ_only_in_a_header(polylift, tmp_path):
    compile_twins(polylift, tmp_path)
    assert polylift("run", "main.cpp", "a.o", "b.o", cwd=tmp_path).stdout == "ab"


def test_a_link_for_a_gpu_keeps_both_and_refuses_another_version(polylift, tmp_path):
    compile_twins(polylift, tmp_path, "--target=sm_80", "-rdc=true")
    polylift("cc", "-dlink", "a.o", "b.o", "-o", "linked.o", cwd=tmp_path)
    assert (tmp_path / "linked.o").read_bytes().count(b".entry ") == 2
    stamp = stored.STAMP.encode()
    (tmp_path / "old.o").write_bytes(
        (tmp_path / "a.o").read_bytes().replace(stamp, b"9" + stamp[1:])
    )
    refusal = polylift("cc", "-dlink", "old.o", cwd=tmp_path, status=1).stderr
    assert "old.o: its device code was written by another version of polylift (9" in refusal


def test_one_fortran_source_under_two_sets_of_macros(polylift, tmp_path):
    (tmp_path / "fill.CUF").write_text("""
        subroutine NAME()
          integer, device :: d(4)
          integer :: h(4), i
          !$cuf kernel do
          do i = 1, 4
            d(i) = VALUE
          end do
          h = d
          print *, h(4)
        end
    """)
    for name, value in (("one", 1), ("two", 2)):
        macros = (f"-DNAME={name}", f"-DVALUE={value}")
        polylift("cc", "-c", "fill.CUF", *macros, "-o", f"{name}.o", cwd=tmp_path)
    (tmp_path / "main.f90").write_text("call one()\ncall two()\nend\n")
    assert polylift("run", "main.f90", "one.o", "two.o", cwd=tmp_path).stdout.split() == ["1", "2"]


def test_a_pickle_of_another_version_is_refused(monkeypatch):
    module = library.compile(code="int seven(void) { return 7; }", language="c")
    with monkeypatch.context() as patch:
        patch.setattr(stored, "STAMP", "0.0.1, format 1")
        old = pickle.dumps(module)
    with pytest.raises(library.CompileError, match=r"another version of polylift \(0\.0\.1, form"):
        pickle.loads(old)
    assert pickle.loads(pickle.dumps(module))["seven"]() == 7


def test_a_cache_record_in_another_format_is_a_miss(tmp_path):
    cache, key = Cache(tmp_path, limit=1 << 30), digest("key")
    cache.store(key, b"code", Dependencies())
    assert cache.lookup(key)
    (record,) = tmp_path.glob("*/*.record")
    record.write_bytes(record.read_bytes().replace(b"record 1\n", b"record 2\n"))
    assert cache.lookup(key) is None
