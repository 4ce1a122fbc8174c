"""Compare the registers and spills that ptxas gives polylift's PTX and nvcc's. It needs no GPU.

The exit status is 1 if a kernel's registers allow fewer warps than nvcc's, or if it spills more.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from report import table

from polylift.driver.gpu.resources import Usage, occupancy, read_ptxas
from polylift.driver.gpu.vendor_tools import INSTALL_PTXAS, find_ptxas
from polylift.gpu_target import GpuTarget

KERNELS = Path(__file__).parent / "kernels"
_ONE_WARP_A_SCHEDULER = 128  # blocks of this size lose no warp to rounding


def joined(sources: Sequence[Path]) -> str:
    """One source with them all, since nvcc takes seconds to start."""
    lines = []
    for source in sources:
        text = source.read_text()
        lines += re.findall(r"(?m)^#include <.*", text)
        lines += [f"namespace of_{source.stem} {{", f'#include "{source.absolute()}"', "}"]
        lines += [f"#undef {name}" for name in re.findall(r"(?m)^#define (\w+)", text)]
    return "\n".join(lines) + "\n"


def run(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return done.stdout + done.stderr


def measure(source: Path, chip: str, ptxas: Path) -> list[dict[str, Usage]]:
    """Polylift's usage and nvcc's, by kernel."""
    ptx, cubin = source.with_suffix(".ptx"), source.with_suffix(".cubin")
    compilers = [
        (sys.executable, "-m", "polylift", "cc", f"--target={chip}"),
        (ptxas.with_name("nvcc"), f"-arch={chip}", "-O3", "-ptx"),
    ]
    found = []
    for compiler in compilers:
        run(*compiler, source, "-o", ptx)
        found.append(read_ptxas(run(ptxas, f"-arch={chip}", "-v", ptx, "-o", cubin)))
    return found


def source_name(symbol: str) -> str:
    """The last name in `_ZN3one5otherE...`."""
    name, rest = symbol, symbol.removeprefix("_ZN")
    while length := re.match(r"\d+", rest):
        end = length.end() + int(length[0])
        name, rest = rest[length.end() : end], rest[end:]
    return name


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", type=Path, default=sorted(KERNELS.glob("*.cu")))
    parser.add_argument("--chips", default="sm_80,sm_90", help="default: %(default)s")
    options = parser.parse_args()
    if not (ptxas := find_ptxas()):
        sys.exit(f"this needs ptxas and nvcc; {INSTALL_PTXAS}")
    chips, worse = options.chips.split(","), []
    rows: dict[str, list[str]] = {}
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "kernels.cu")
        source.write_text(joined(options.sources))
        for chip in chips:
            ours, theirs = measure(source, chip, Path(ptxas))
            for symbol in theirs:
                pair, name = (ours[symbol], theirs[symbol]), source_name(symbol)
                shares = [
                    occupancy(GpuTarget(chip), Usage(u.registers, 0, 0), _ONE_WARP_A_SCHEDULER)
                    for u in pair
                ]
                rows.setdefault(symbol, [f"`{name}`"]).extend(
                    [
                        " / ".join(str(u.registers) for u in pair),
                        " / ".join(f"{share:.0%}" for share in shares),
                        " / ".join(str(u.spill_bytes) for u in pair),
                    ]
                )
                if shares[0] < shares[1] or pair[0].spill_bytes > pair[1].spill_bytes:
                    worse.append(f"{name} on {chip}")
    columns = ("registers", "occupancy", "spilled bytes")
    header = ["polylift / nvcc", *(f"{chip} {column}" for chip in chips for column in columns)]
    print(table([header, *sorted(rows.values())], text_columns=1, markdown=True))
    print(f"\nworse than nvcc: {', '.join(worse) or 'none'}")
    return int(bool(worse))


if __name__ == "__main__":
    sys.exit(main())
