"""`polylift tune`, the file that it writes, and the builds that read it."""

import json
from pathlib import Path

import numpy as np
import pytest

import polylift as package
from polylift.driver.device_job import KernelReport
from polylift.driver.gpu.resources import Resources, Usage
from polylift.driver.tuner import variants
from polylift.driver.tuner.agreement import changed_kernels, disagreement
from polylift.driver.tuner.runs import Launches, Run
from polylift.driver.tuner.search import Trial
from polylift.driver.tuning import Choice, read_entries

PROGRAM = Path(__file__).with_name("program.cu")
ELSEWHERE = {"kernel": "chain", "device": "sm_90", "digest": "0", "choice": {"coarsen_blocks": 2}}


def document(*entries, version=1):
    return json.dumps({"format": "polylift-tuning", "version": version, "kernels": list(entries)})


@pytest.fixture(scope="module")
def tuned(polylift, tmp_path_factory):
    """The flags leave only the strategy to search, which keeps the builds few."""
    path = tmp_path_factory.mktemp("tuned") / "tuning.json"
    path.write_text(document(ELSEWHERE))
    fixed = ("--coarsen-threads=2", "--coarsen-blocks=1", "--vector-width=8")
    done = polylift("tune", PROGRAM, *fixed, "-o", path, "--show-all", "--", 4000, input="50\n")
    return done, json.loads(path.read_text())["kernels"]


def test_times_variants_and_merges(tuned):
    done, (own, kept) = tuned
    rows = {line.split()[1]: line for line in done.stdout.splitlines() if line.startswith("chain")}
    assert "the same code as default" in rows["strategy=simd"]
    assert " ms " in rows["strategy=scalar"]
    assert "differ" not in done.stdout
    assert kept.items() >= ELSEWHERE.items()
    assert (own["kernel"], own["device"][:4], own["source"]) == ("chain", "cpu:", "program.cu")
    assert own["seconds"] > 0


def test_builds_follow_the_file(polylift, tuned, tmp_path):
    path, moved = tmp_path / "tuning.json", tmp_path / "moved.cu"
    path.write_text(document(tuned[1][0] | {"choice": {"strategy": "scalar"}}))
    moved.write_text("// Lines and names do not count.\n" + PROGRAM.read_text().replace("sum", "s"))
    done = polylift("explain", moved, f"--tuning={path}", "--format=json")
    assert [kernel["strategy"] for kernel in json.loads(done.stdout)] == ["scalar", "simd"]

    with pytest.warns(UserWarning, match="the entry for 'chain' .* is stale, and not applied"):
        module = package.compile(PROGRAM, options=["-DSTEP=2", f"--tuning={path}"])
    x, y = np.ones(64, np.float32), np.zeros(32, np.float32)
    module["chain"]((1,), (32,), (x, y, 32, 10))
    assert y.tolist() == [5] * 32


def test_file_for_another_device(polylift, tmp_path):
    (tmp_path / "t.json").write_text(document(ELSEWHERE))
    done = polylift("run", PROGRAM, "--tuning=t.json", "--", 100, input="7\n", cwd=tmp_path)
    assert "t.json: warning: not applied: it was made for sm_90, not for cpu:" in done.stderr
    assert done.stdout.endswith("last 14\n")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (document(ELSEWHERE)[:-9], "damaged"),
        ("[" * 100_000, "damaged"),
        ("[]", "not a tuning file"),
        (document(ELSEWHERE, version=2), "version 2"),
        (document(ELSEWHERE, 3), "entry 2 has no valid 'kernel'"),
        (document(ELSEWHERE | {"choice": {"coarsen_blocks": 0}}), "coarsen_blocks=0"),
        (document(ELSEWHERE | {"choice": {"coarsen_blocks": True}}), "coarsen_blocks=True"),
        (document(ELSEWHERE | {"choice": {"unroll": 2}}), "unroll=2"),
    ],
    ids=range(8),
)
def test_unreadable_files(tmp_path, text, reason):
    (tmp_path / "t.json").write_text(text)
    with pytest.raises(ValueError, match=reason):
        read_entries(str(tmp_path / "t.json"))


def test_bad_input(polylift, tmp_path):
    def fails(*arguments, status=1):
        return polylift(*arguments, status=status, cwd=tmp_path, input="").stderr

    (tmp_path / "t.json").write_text("{")
    assert "cannot add to 't.json': it is damaged" in fails("tune", PROGRAM, "-o", "t.json")
    assert (tmp_path / "t.json").read_text() == "{"
    assert "absent.json: No such file" in fails("cc", PROGRAM, "--tuning=absent.json")
    assert "from 1 to 32, not '0'" in fails("cc", PROGRAM, "--coarsen-threads=0", status=2)
    assert "status 3 before any tuning\nusage:" in fails("tune", PROGRAM)
    assert not (tmp_path / "polylift-tuning.json").exists()


def run(output, after="b", status=0, before="a"):
    return Run(status, output, "", 1.0, {"k": Launches([1], [(before, after)])})


@pytest.mark.parametrize(
    ("usual", "variant", "agrees"),
    [
        ([run("sum 4\n0.01 s")] * 2, run("sum 4\n0.02 s", "c", before="d"), True),
        ([run("980 us")] * 2, run("1.2 ms"), True),
        ([run("0.01")] * 2, run("0.02"), True),
        ([run("sum 4"), run("sum 4", "c")], run("sum 5", "d"), False),
        ([run("sum 4.00001"), run("sum 4.00001", "c")], run("sum 4.00002", "d"), True),
        ([run("seed 1", "c"), run("seed 2")], run("seed 3", "d"), True),
        ([run("PASSED")] * 2, run("FAILED"), False),
        ([run("Mon\nPASSED"), run("Tue\nPASSED")], run("Wed\nPASSED"), True),
        ([run("Mon\nPASSED"), run("Tue\nPASSED")], run("Wed\nFAILED"), False),
        ([run("")] * 2, run("", status=1), False),
        ([run("")] * 2, run("", status=None), False),
    ],
)
def test_agreement(usual, variant, agrees):
    assert (not disagreement(variant, usual)) == agrees


def test_a_kernel_is_blamed_only_for_its_own_steady_results():
    assert changed_kernels(run("", "c"), [run(""), run("")]) == {"k"}
    assert not changed_kernels(run("", "c", before="d"), [run(""), run("")])
    assert not changed_kernels(run("", "c"), [run(""), run("", "d")])


def test_noise_neither_makes_nor_hides_a_winner():
    default = Trial(Choice(), [[100, 100], [100, 900], [100, 100]])
    assert Trial(Choice(2), [[80, 700], [80, 80], [80, 80]]).beats(default)
    assert not Trial(Choice(2), [[50, 50], [110, 110], [110, 110]]).beats(default)
    assert not Trial(Choice(2), [[99, 99]] * 3).beats(default)


def test_pruning():
    def variant(**coarse):
        plain = Resources(False, Usage(32, 0, 0), 256, 1.0)
        kernels = {
            name: [KernelReport(name, name, None, (), "gpu", (), resources=(plain, each))]
            for name, each in coarse.items()
        }
        return variants.Variant(Choice(2), Path(), kernels)

    coarse = {
        "fine": Resources(True, Usage(64, 0, 0), 128, 0.5),
        "spills": Resources(True, Usage(255, 24, 0), 128, 0.5),
        "crowded": Resources(True, Usage(64, 0, 40000), 128, 0.125),
    }
    default, tried = variant(**coarse), variant(**coarse)
    default.pruned = dict.fromkeys(coarse, "")
    variants.prune(tried, [default])
    assert tried.pruned.keys() == {"spills", "crowded"}
