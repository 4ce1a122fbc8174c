"""Show how the time and memory to compile a kernel for the CPU grow with its size and its depth."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from report import table

# A kernel repeats one of these, with `$` replaced by the number of the repetition.
STEPS = {
    "arithmetic": "x = x * a[t + $ * n] + y; y = y * x - b[t + $]; out[t + $ * n] = x;",
    "branches": "if (a[t + $] > x) { x += b[t + $]; out[t + $ * n] = y; } else y *= x;",
    "early returns": "x += a[t + $]; if (x > b[$]) { out[t] = x; return; }",
    "loops": "for (int k = 0; k < n; k++) x += a[k * n + t] * b[k + $]; out[t + $ * n] = x;",
    "barriers": "tile[threadIdx.x] = x * a[t + $]; __syncthreads();"
    " x += tile[(threadIdx.x + $ + 1) % 128]; __syncthreads();",
    "shuffles": "x += __shfl_xor_sync(~0u, x * a[t + $], 1 << $ % 5);",
}
# Or it nests one of these, with the next level in place of `@`.
WORK = "x += a[t + $]; out[t + $ * n] = x;"
NESTS = {
    "ifs": f"if (b[t + $] > x) {{ {WORK} @ y *= x; }}",
    "else-if chain": f"if (b[t] < $) {{ {WORK} }} else {{ @ }}",
    "switch": f"case $: {WORK} break; @",
    "ifs with barriers": f"if (b[$] > 0) {{ {STEPS['barriers']} @ y *= x; }}",
    "loops": "for (int k$ = 0; k$ < n; k$++) { x += a[t + k$ * n]; @ out[t + $ * n] = x; }",
    "divergent loops": f"while (b[t + $] > x) {{ {WORK} @ y *= x; }}",
    "loops with barriers": f"for (int k$ = 0; k$ < n; k$++) {{ {STEPS['barriers']} @ y *= x; }}",
}
SOURCE = """
__global__ void kernel(const float *a, const float *b, float *out, int n) {
  __shared__ float tile[128];
  int t = blockIdx.x * blockDim.x + threadIdx.x;
  float x = 1, y = 2;
  BODY
  out[t] = x + y;
}
void launch(float *p, int n) { kernel<<<n, 128>>>(p, p, p, n); }
"""


def repeated(step: str, count: int) -> str:
    return "\n".join(step.replace("$", str(number)) for number in range(count))


def nested(level: str, depth: int) -> str:
    body = "@"
    for number in range(depth):
        body = body.replace("@", f"\n{level.replace('$', str(number))}")
    body = body.replace("@", "")
    return f"switch (int(b[t])) {{ {body} }}" if level.startswith("case") else body


def cost(body: str) -> tuple[float, float]:
    """The CPU seconds of `polylift cc -c` and all that it starts, and the largest process's MiB."""
    with tempfile.TemporaryDirectory() as folder:
        uncached = f"// {time.time_ns()}"
        Path(folder, "kernel.cu").write_text(uncached + SOURCE.replace("BODY", body))
        command = [sys.executable, "-m", "polylift", "cc", "-c", "kernel.cu"]
        with subprocess.Popen(command, cwd=folder) as build:
            _, status, usage = os.wait4(build.pid, 0)
    if status:
        sys.exit("the build failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--counts", nargs="*", type=int, default=[16, 160], help="of the steps")
    parser.add_argument("--depths", nargs="*", type=int, default=[5, 10, 25, 50], help="of nests")
    parser.add_argument("--only", nargs="+", choices=[*{**STEPS, **NESTS}], help="these rows")
    asked = parser.parse_args()
    seconds, memory = min(cost("") for _ in range(3))  # the first also fills the cache
    print(f"An empty kernel takes {seconds:.1f} s and {memory:.0f} MiB. Its body adds:")
    for title, kinds, write, sizes in (
        ("steps", STEPS, repeated, asked.counts),
        ("levels", NESTS, nested, asked.depths),
    ):
        rows = [[title, *map(str, sizes)]]
        for name in (each for each in kinds if each in (asked.only or kinds)):
            costs = (cost(write(kinds[name], size)) for size in sizes)
            rows.append([name, *(f"{s - seconds:.1f} s, {m - memory:.0f} MiB" for s, m in costs)])
        if rows[1:]:
            print(f"\n{table(rows, text_columns=1, markdown=True)}")


if __name__ == "__main__":
    main()
