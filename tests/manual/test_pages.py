"""The manual's examples run, and print what it says. `pages.py` has the rules."""

import shlex
import shutil
import sys
from functools import partial
from pathlib import Path

import pytest
from manual import pages

FOLLOWED = [
    "README.md",
    *(f"docs/{name}.md" for name in ("commands", "python", "opencl", "opencl-builtins")),
    *(f"docs/{name}.md" for name in ("raising", "model", "opt", "sparse-mlir")),
    *(f"docs/tutorials/{page.name}" for page in pages.PAGES if page.parent.name == "tutorials"),
]
NEEDS = {"docs/tutorials/fortran.md": "flang-22", "docs/tutorials/mlir.md": "mlir-opt-22"}


@pytest.fixture(autouse=True)
def _as_a_reader(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")


def _warm(polylift, command):
    """A command that needs no shell runs in a warm interpreter."""
    words = shlex.split(command, comments=True)
    if words[0] != "polylift" or any(word[0] in "|&<>$" or "$(" in word for word in words):
        return pages.in_shell(command)
    return polylift(*words[1:], status=None)


@pytest.mark.parametrize("page", FOLLOWED)
def test_page(page, polylift):
    if page in NEEDS and not shutil.which(NEEDS[page]):
        pytest.skip(f"{NEEDS[page]} is not installed")
    assert pages.follow(pages.ROOT / page, partial(_warm, polylift))


def test_adding_a_pass(monkeypatch):
    """The guide changes polylift, so it gets a copy."""
    shutil.copytree(pages.ROOT / "src", "src")
    monkeypatch.setenv("PYTHONPATH", str(Path("src").absolute()))
    assert pages.follow(pages.ROOT / "docs/extending.md")


@pytest.mark.parametrize(
    "block",
    [
        "console\n$ echo 1 2\n1 3",
        "console\n$ echo 1",
        "console\n$ false\n$ echo $?\n0",
        "sh\ntrue\nfalse",
        "python\nprint(1 + 1)  # 3",
        "diff\n+++ examples/saxpy.cu\n@@\n-no such line",
    ],
)
def test_a_false_page_fails(block, tmp_path):
    (tmp_path / "page.md").write_text(f"```{block}\n```\n")
    with pytest.raises(AssertionError, match=r"in the block at .*page\.md:1"):
        pages.follow(tmp_path / "page.md")
