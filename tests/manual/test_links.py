"""What the manual points to exists: pages, headings, files, and names in those files."""

import re
from pathlib import Path

import pytest
from manual.pages import BLOCK, PAGES, ROOT

PACKAGE = ROOT / "src/polylift"
_LINK = re.compile(r"\]\(([^)\s]+)\)")
_OWN_FOLDERS = [each.name for each in PACKAGE.iterdir() if each.is_dir()]
_PATH = re.compile(
    rf"(?<![\w/.-])((?:src|tests|benchmarks|examples|docs|{'|'.join(_OWN_FOLDERS)})/[\w/.*-]*)"
)
# These belong to the projects that the pages speak of, or are for the reader to write.
_ELSEWHERE = re.compile(r"reciprocals")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def links(page):
    """Each link within the repository, as a path and a heading."""
    found = (each.partition("#") for each in _LINK.findall(prose(page)) if "://" not in each)
    return [((page.parent / name).resolve() if name else page, part) for name, _, part in found]


@each_page
def test_links_resolve(page):
    broken = [
        f"{path}#{part}"
        for path, part in links(page)
        if not path.exists() or (part and part not in anchors(path))
    ]
    assert not broken


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) <= {path for path, _ in links(PAGES[0])}


@each_page
def test_files_exist(page):
    code = "\n".join(re.findall(r"`([^`]+)`", page.read_text()))
    names = {name.rstrip("/.") for name in _PATH.findall(code) if not _ELSEWHERE.search(name)}
    folders = (ROOT, PACKAGE, PACKAGE / "runtime")
    assert not [name for name in names if not any(any(each.glob(name)) for each in folders)]


def test_the_guide_names_what_its_files_define():
    """As in "`TRIPLES` and `CHIPS` in `gpu_target.py`"."""
    pattern = r"((?:`\w+`(?:, | and | or )?)+) (?:in|from|of) (?:`\w+` of )?`([\w/]+\.\w+)`"
    mentions = re.findall(pattern, " ".join(prose(ROOT / "docs/extending.md").split()))
    assert len(mentions) > 10
    for names, file in mentions:
        words = set(re.findall(r"\w+", Path(PACKAGE, file).read_text()))
        assert set(re.findall(r"`(\w+)`", names)) <= words, file
