"""Block sizes are read from the IR that clang really writes for host code."""

import pytest

from polylift.driver import commands, flags
from polylift.driver.device_job import Launches
from polylift.driver.toolchain import Toolchain
from polylift.frontend.launches import scan_launches

SOURCE = """
#define KERNEL(name) extern "C" __global__ void name(int *x) { *x = 1; }
KERNEL(literal) KERNEL(in_loop) KERNEL(two_sizes) KERNEL(chosen) KERNEL(variable) KERNEL(mixed)
KERNEL(escapes) KERNEL(by_api) KERNEL(never) KERNEL(wrapped) KERNEL(from_global) KERNEL(invalid)
KERNEL(in_try)
template <int N> __global__ void generic(int *x) { *x = N; }
void keep(const void *);
int next(int);
int threads = 96;
__attribute__((noinline)) void wrapper(int *x, int size) { wrapped<<<1, size>>>(x); }

void host(int *x, int n) {
  literal<<<n, 256>>>(x);
  dim3 tile(16, 8, 2);
  for (int i = 0; i < n; i = next(i)) in_loop<<<dim3(n, i), tile>>>(x);
  two_sizes<<<1, 32>>>(x);
  two_sizes<<<1, 64>>>(x);
  two_sizes<<<2, 64>>>(x);
  chosen<<<1, n > 5 ? 128 : 512>>>(x);
  variable<<<1, n>>>(x);
  mixed<<<1, 48>>>(x);
  mixed<<<1, n>>>(x);
  escapes<<<1, 8>>>(x);
  keep((const void *)escapes);
  void *arguments[] = {&x};
  cudaLaunchKernel((const void *)by_api, dim3(n), dim3(7, 3), arguments, 0, 0);
  wrapper(x, 192);
  from_global<<<1, threads>>>(x);
  invalid<<<1, 2048>>>(x);
  generic<4><<<1, 4>>>(x);
  try { in_try<<<1, 24>>>(x + next(0)); } catch (...) { next(1); }
}
"""


@pytest.mark.parametrize("options", [[], ["-O3", "-g"], ["-fPIC", "-mllvm", "-inline-threshold=0"]])
def test_block_sizes(tmp_path, options):
    (tmp_path / "host.cu").write_text(SOURCE)
    (tmp_path / "id").write_bytes(b"id\0")
    parsed = flags.parse([str(tmp_path / "host.cu"), *options])
    tools, source = Toolchain.find(), parsed.sources[0]
    command = commands.host_command(tools.clang, tools, parsed.settings, source)
    command += ["-Xclang", "-fcuda-include-gpubinary", "-Xclang", str(tmp_path / "id")]
    outcome = tools.run([*command, "-S", "-emit-llvm", "-o-", source.path])
    assert outcome.succeeded, outcome.messages

    assert scan_launches(outcome.output.decode()) == {
        "literal": Launches(((256, 1, 1),), True),
        "in_loop": Launches(((16, 8, 2),), True),
        "two_sizes": Launches(((64, 1, 1), (32, 1, 1)), True),
        "chosen": Launches(((128, 1, 1), (512, 1, 1)), True),
        "variable": Launches((), False),
        "mixed": Launches(((48, 1, 1),), False),
        "escapes": Launches(((8, 1, 1),), False),
        "by_api": Launches(((7, 3, 1),), True),
        "never": Launches((), False),
        "wrapped": Launches(((192, 1, 1),), False),
        "from_global": Launches(((96, 1, 1),), False),
        "invalid": Launches((), False),
        "in_try": Launches(((24, 1, 1),), True),
        "_Z7genericILi4EEvPi": Launches(((4, 1, 1),), True),
    }


def test_aarch64_passes_a_dim3_as_one_array():
    text = """
@0 = private unnamed_addr constant [2 x i8] c"k\\00", align 1
define void @host(i64 %n) {
  %1 = call i32 @__cudaPushCallConfiguration([2 x i64] %grid, [2 x i64] [i64 8589934608, i64 1])
  call void @stub()
  call i32 @__cudaRegisterFunction(ptr %0, ptr nonnull @stub, ptr nonnull @0, ptr nonnull @0)
  ret void
}
"""
    assert scan_launches(text) == {"k": Launches(((16, 2, 1),), True)}
