"""The examples for MPI and Dask, on this machine's loopback interface."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from processes import output_of

EXAMPLES = Path(__file__).parents[2] / "examples"
MPIRUN = ("mpirun.mpich", "-launcher", "fork", "-localhost", "127.0.0.1", "-hosts", "127.0.0.1")


@pytest.mark.skipif(not shutil.which(MPIRUN[0]), reason="needs MPICH")
def test_ranks_exchange_device_buffers_and_share_the_cores(polylift, tmp_path, monkeypatch):
    monkeypatch.delenv("POLYLIFT_NUM_THREADS", raising=False)
    monkeypatch.setenv("UCX_TLS", "sm,self")
    program = tmp_path / "ring"
    polylift("cc", "-ccbin", "mpicxx.mpich", EXAMPLES / "mpi_ring.cu", "-o", program)
    cores = int(output_of(*MPIRUN, "-n", 1, program).split()[-2])
    assert 1 <= cores <= len(os.sched_getaffinity(0))
    share = max(cores // 2, 1)
    # Eight steps spread 4^8 as row 16 of Pascal's triangle. Its last eight entries cross over.
    assert sorted(output_of(*MPIRUN, "-n", 2, program).splitlines()) == [
        f"rank 0 holds 39203 on {share} cores",
        f"rank 1 holds 26333 on {share} cores",
    ]


def test_dask_workers_run_a_module():
    pytest.importorskip("distributed")
    # The longest Collatz sequence below 100,000 (OEIS A006877).
    assert output_of(sys.executable, EXAMPLES / "dask_blocks.py") == "77031 takes 350 steps\n"
