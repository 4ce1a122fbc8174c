"""Follow a page of the manual as its reader would, in the working folder.

    python tests/manual/pages.py PAGE...     # with the polylift that is on PATH

| block                                  | what is done                                           |
| -------------------------------------- | ------------------------------------------------------ |
| starts with a comment that is a path   | The file is written.                                   |
| `diff`                                 | The file that it names is changed.                     |
| `sh`                                   | Each line must succeed, and print what the next words  |
|                                        | say, if those are "It prints `TEXT`".                  |
| `console`                              | So must each `$` line, unless `$ echo $?` follows. It  |
|                                        | must print the lines below it, errors first.           |
| `python`                               | It runs after the page's earlier ones, and must print  |
|                                        | what the comments of its `print` lines say.            |
| follows `<!-- not run: REASON -->`     | Nothing.                                               |

Outputs are compared without their spacing, and `...` stands for any text. Commands that install
packages or run the tests are left out.
"""

import io
import os
import re
import subprocess
import sys
import tempfile
from contextlib import chdir, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]

BLOCK = re.compile(r"(?ms)^(<!-- not run: [^>]+>\n+)?```(\w*)\n(.*?)^```$(?:\s+It prints `(.+?)`)?")
_FILE_NAME = re.compile(r"(?://|#|!) ([\w/]+\.\w+)\n")
_SETS_UP = re.compile(r"-m venv|\b(pip|apt) install|\bpytest\b")


@dataclass(frozen=True)
class Block:
    line: int
    language: str
    text: str
    runs: bool
    prints: str | None


def blocks(page):
    text = page.read_text()
    return [
        Block(text.count("\n", 0, found.start(3)), found[2], found[3], not found[1], found[4])
        for found in BLOCK.finditer(text)
    ]


def commands(block):
    """Each command of a block, with what it is to print, or None if the page does not say."""
    if block.language == "console":
        return re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", block.text)
    lines = block.text.replace("\\\n", "").splitlines() if block.language == "sh" else []
    return [(line, block.prints) for line in lines if line]


def in_shell(command):
    return subprocess.run(["bash", "-ec", command], capture_output=True, text=True, check=False)


def follow(page, run=in_shell):
    """Returns how many commands and Python blocks ran."""
    Path("examples").symlink_to(ROOT / "examples")
    Path(".venv").symlink_to(sys.prefix)
    names, count = {}, 0
    for block in (each for each in blocks(page) if each.runs):
        try:
            if named := _FILE_NAME.match(block.text):
                Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
                Path(named[1]).write_text(block.text)
            elif block.language == "diff":
                _apply(block.text)
            elif block.language == "python":
                _run_python(block, page, names)
                count += 1
            else:
                count += _run_commands(commands(block), run)
        except Exception as error:
            error.add_note(f"in the block at {page}:{block.line}")
            raise
    return count


def _run_commands(steps, run):
    done, count = None, 0
    for (command, shown), (following, _) in zip(steps, [*steps, ("", None)][1:], strict=True):
        if command == "echo $?":
            _compare(command, shown, str(done.returncode))
        elif kept := [part for part in command.split(" && ") if not _SETS_UP.search(part)]:
            done, count = run(" && ".join(kept)), count + 1
            printed = done.stderr + done.stdout
            assert not done.returncode or following == "echo $?", f"{command} failed:\n{printed}"
            if shown is not None:
                _compare(command, shown, printed)
    return count


def _run_python(block, page, names):
    with redirect_stdout(io.StringIO()) as printed:
        exec(compile("\n" * block.line + block.text, page, "exec"), names)
    shown = re.findall(r"(?m)^ *print\(.*\)  # (.*)", block.text)
    _compare("the block", "\n".join(shown), printed.getvalue())


def _apply(diff):
    """A hunk has no line numbers, so its old lines must stand in the file once."""
    heading, *hunks = re.split(r"(?m)^@@.*\n", diff)
    path = Path(heading.split()[-1])
    text = path.read_text()
    for hunk in hunks:
        lines = hunk.splitlines(keepends=True)
        old, new = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
        assert text.count(old) == 1, f"{path} has this {text.count(old)} times:\n{old}"
        text = text.replace(old, new)
    path.write_text(text)


def _compare(what, shown, printed):
    pieces = map(re.escape, "".join(shown.split()).split("..."))
    agrees = re.fullmatch(".*".join(pieces), "".join(printed.split()))
    assert agrees, f"{what} printed\n{printed}\nbut the page shows\n{shown}"


if __name__ == "__main__":
    for path in map(os.path.abspath, sys.argv[1:]):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            print(f"{path}: {follow(Path(path))} steps")
