"""The reference has each command, option, variable and Python name, and no others."""

import ast
import inspect
import re
import tomllib
from functools import cache
from importlib import import_module
from keyword import iskeyword

import pytest
from manual.pages import BLOCK, PAGES, ROOT, blocks, commands

import polylift
import polylift.sparse
from polylift.cli import main
from polylift.cli.main import COMMANDS
from polylift.driver import flags
from polylift.driver.spellings import tables
from polylift.frontend import cccl

PACKAGE = ROOT / "src/polylift"
_FLAG = re.compile(r"(?<![\w=-])--?[A-Za-z][\w-]*(?<!-)(?![\w*.-])")
# The pages that describe a command's options, beside commands.md.
OWN_PAGES = {
    "cc": ("opencl", "fortran", "loops"),
    "tune": ("tuning",),
    "raise": ("raising",),
    "scop": ("model", "raising"),
    "opt": ("opt",),
    "sparse": ("sparse-files",),
}


def text_of(*names):
    return "\n".join((ROOT / f"docs/{name}.md").read_text() for name in names)


def code_in(text):
    return re.findall(r"`([^`]+)`", BLOCK.sub("", text))


def flags_in(pieces):
    return set(_FLAG.findall("\n".join(pieces)))


def documented_flags(command):
    return flags_in(code_in(text_of("commands", *OWN_PAGES.get(command, ()))))


def module_of(command):
    return import_module(f"polylift.cli.{command}{'_' * iskeyword(command)}")


@cache
def accepts(command, flag):
    """Reading stops at the first unknown option, so nothing is built."""
    if flag in ("--traceback", "--help", "--version", "--list") or command == "toolkit":
        return True
    for words in ([flag], [flag, "1"], [f"{flag}=1"]):
        try:
            module_of(command).main([*words, "--the-end", "--the-end"])
        except polylift.CompileError as error:
            if f"unknown option '{flag}" in str(error):
                continue
        return True
    return False


def strings_in(paths):
    trees = (ast.parse(path.read_text()) for path in paths)
    nodes = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return {node.value for node in nodes if isinstance(node.value, str)}


def test_commands():
    assert set(re.findall(r"(?m)^\| `polylift (\w+)", text_of("commands"))) == set(COMMANDS)


def test_help_on_a_command(capsys):
    assert main._dispatch(["help", "tune"], []) == 0
    assert capsys.readouterr().out.startswith("usage: polylift tune")


@pytest.mark.parametrize("command", COMMANDS)
def test_help_is_true_and_in_the_manual(command):
    text = re.sub(r"'polylift .*?'", "", module_of(command).HELP)
    listed = flags_in([text.replace("-O0..3", "-O3")])
    assert not [flag for flag in listed if not accepts(command, flag)]
    assert not listed - documented_flags(command)


def test_every_option_is_documented():
    """But for other names of these, and those of nvcc that are ignored."""
    handled = {*flags._Parser().valued, *tables.STAGES, *tables.OPENCL_FORWARDED}
    read = strings_in([*(PACKAGE / "cli").glob("*.py"), PACKAGE / "driver/flags.py"])
    handled |= {word for word in read if re.fullmatch(r"--\w[\w-]+|-print-[\w-]+", word)}
    known = set().union(*map(documented_flags, COMMANDS))
    known |= {tables.ALIASES.get(flag, flag) for flag in known} | {f"-{flag}" for flag in known}
    long_names = {"--optimize", "--machine", "-ftemplate-backtrace-limit"}  # of -O, -m and -f
    assert not handled - known - set(tables.IGNORED_WITH_VALUE) - long_names


@pytest.mark.parametrize(
    ("page", "command"),
    [
        *((page, "cc") for page in ("commands", *OWN_PAGES["cc"])),
        *((pages[0], command) for command, pages in OWN_PAGES.items() if command != "cc"),
    ],
)
def test_documented_options_are_accepted(page, command):
    """Those in the first column of a table."""
    cells = re.findall(r"(?m)^\| (`-(?:\\\||[^|])*)", text_of(page))
    listed = flags_in(code_in("\n".join(cells)))
    assert not [flag for flag in listed if not accepts(command, flag)]


def test_commands_in_the_text_have_known_options():
    """Also those that are not run, since their files are the reader's."""
    lines = [line for page in PAGES for line in code_in(page.read_text())]
    lines += [line for page in PAGES for each in blocks(page) for line, _ in commands(each)]
    used = set()
    for line in lines:
        if found := re.match(r"polylift[ -]([a-z]+) ([^|&$#]*)", line):
            words = found[2].partition(" -- ")[0].split()
            used |= {(found[1], w.partition("=")[0]) for w in words if re.match(r"--?\w", w)}
    used.remove(("cc", "--paralel"))  # shows the error
    assert len(used) > 20
    assert not [each for each in used if each[0] not in COMMANDS or not accepts(*each)]


def test_environment():
    read = set()
    for path in (each for each in PACKAGE.rglob("*") if each.suffix in (".py", ".c", ".cpp")):
        pattern = r'"((?:POLYLIFT|NVCC)_[A-Z_]+)"|(?:getenv\(|environ\.get[(,] ?\(?)"(\w+)"'
        read |= {"".join(found) for found in re.findall(pattern, path.read_text())}
    section = text_of("commands").partition("## Environment")[2].partition("\n## ")[0]
    assert not read - set(code_in(section)) - {"POLYLIFT_ERROR"}
    listed = re.findall(r"\w+", "".join(re.findall(r"(?m)^\| (`.*?)\|", section)))
    assert not set(listed) - read


@pytest.mark.parametrize(
    ("package", "pages"),
    [
        (polylift, ("python", "opencl", "opencl-builtins", "model")),
        (polylift.sparse, ("sparse", "sparse-files")),
    ],
    ids=["polylift", "sparse"],
)
def test_python_names_are_documented(package, pages):
    public = set(package.__all__)
    for each in (getattr(package, name) for name in package.__all__):
        if inspect.isfunction(each):
            public |= set(inspect.signature(each).parameters)
        elif not issubclass(each, Exception):
            public |= {name for name in vars(each) if not name.startswith("_")}
    public -= {"address", "check", "bits"}  # how a launch reads an Image or a Sampler
    missing = public - set(re.findall(r"\w+", " ".join(code_in(text_of(*pages)))))
    assert not missing


def test_documented_python_names_exist():
    text = "\n".join(page.read_text() for page in PAGES)
    names = set(re.findall(r"(?<![#!\w])polylift\.(sparse\.)?([A-Z]\w+|\w+(?=\())", text))
    assert len(names) > 10
    assert not [n for n in names if n[1] not in (polylift.sparse if n[0] else polylift).__all__]


def test_sparse_needs_no_import_of_its_own(monkeypatch):
    einsum = polylift.sparse.einsum
    monkeypatch.delattr(polylift, "sparse")
    assert polylift.sparse.einsum is einsum


def test_extras_exist():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    text = "\n".join(page.read_text() for page in PAGES)
    named = ",".join(re.findall(r'pip install (?:-e )?"\.\[(.*?)\]', text)).split(",")
    assert set(named) <= set(project["optional-dependencies"])
    (requirement,) = project["optional-dependencies"]["cccl"]
    assert requirement in cccl.INSTALL
    assert requirement in text
