"""Read Fortran source as far as the build needs: its statements, includes and modules."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

_INCLUDE = re.compile(
    r"""(?im)^[ \t]*(?:![@$]\w* +)?#?[ \t]*include[ \t]*(?:["'<]([^"'>\n]+)["'>]?|(\w+)\s*$)"""
)
_START = r"(?im)(?:^|;)[ \t]*(?:![@$]\w*[ \t]+)?"
_GAP = r"(?:[ \t]|&[ \t]*(?:!.*)?\r?\n\s*&?)"
_USE = re.compile(rf"{_START}use\b{_GAP}*(?:,\s*\w+{_GAP}*)?(?:::)?{_GAP}*(\w+)")
_MODULE = re.compile(rf"{_START}module{_GAP}+(\w+)[ \t\r]*(?:$|[!;])")
_SUBMODULE = re.compile(rf"{_START}submodule\s*\(\s*(\w+)\s*(?::\s*(\w+)\s*)?\)\s*(\w+)")


@dataclass
class Outline:
    """It errs towards too much: both branches of an #if count."""

    texts: dict[str, str] = field(default_factory=dict)  # of the source, then what it includes
    uses: list[str] = field(default_factory=list)  # as the stems of .mod files
    defines: list[str] = field(default_factory=list)
    found_at: dict[tuple[str, str], str] = field(default_factory=dict)  # by includer and name
    complete: bool = True  # no macro names an include

    def including(self, copies: Mapping[str, str], path: str, text: str) -> str:
        """`text` stands for that of `path`. Where it includes a file, it then takes its copy."""

        def redirect(line: re.Match[str]) -> str:
            copy = copies.get(self.found_at.get((path, line[1]), ""))
            return f'{text[line.start() : line.start(1) - 1]}"{copy}"' if copy else line[0]

        return _INCLUDE.sub(redirect, text)


def read_text(path: str) -> str:
    return Path(path).read_bytes().decode(errors="surrogateescape").removeprefix("\ufeff")


def outline(path: str, folders: Sequence[str]) -> Outline:
    found, pending = Outline(), [path]
    for each in pending:  # grows
        text = found.texts[each] = read_text(each)
        for name, macro in _INCLUDE.findall(text):
            found.complete &= not macro
            places = (Path(folder, name) for folder in (str(Path(each).parent), *folders))
            included = next((str(place) for place in places if place.is_file()), None)
            if included:
                found.found_at[each, name] = included
                pending += [included] * (included not in pending)
        found.uses += [name.lower() for name in _USE.findall(text)]
        found.defines += [name.lower() for name in _MODULE.findall(text)]
        for ancestor, parent, name in _SUBMODULE.findall(text.lower()):
            found.uses += [ancestor, f"{ancestor}-{parent}"]
            found.defines.append(f"{ancestor}-{name}")
    found.uses = [name for name in dict.fromkeys(found.uses) if name not in found.defines]
    return found


@dataclass
class Statement:
    """One statement, less comments and continuation marks."""

    text: str
    places: list[tuple[int, int]]  # the line and the column of each character, from 0
    label: str = ""

    @property
    def code(self) -> str:
        """In lower case, with blanks for what strings hold."""
        return re.sub(
            r"'[^']*'|\"[^\"]*\"", lambda m: f"'{' ' * (len(m[0]) - 2)}'", self.text
        ).lower()


def statements(lines: Sequence[str], fixed_form: bool = False) -> list[Statement]:
    """A `!$cuf` directive is one too. Preprocessor lines are left out."""
    found: list[Statement] = []
    characters: list[tuple[str, tuple[int, int]]] = []

    def finish() -> None:
        text = "".join(character for character, _ in characters)
        start = re.match(r"\s*(?:(\d+)\s+)?", text)
        assert start is not None
        if body := text[start.end() :].rstrip():
            places = [place for _, place in characters[start.end() :]]
            found.append(Statement(body, places[: len(body)], start[1] or ""))
        characters.clear()

    for character, place in _fixed_form(lines) if fixed_form else _free_form(lines):
        if character == "\n":
            finish()
        else:
            characters.append((character, place))
    finish()
    return found


def _code(
    line: str, row: int, start: int, quote: list[str]
) -> Iterator[tuple[str, tuple[int, int]]]:
    """Up to a comment. `quote` holds the mark of a string that is open."""
    for column in range(start, len(line)):
        character = line[column]
        if quote:
            if character == quote[0]:
                quote.clear()
        elif character == "!":
            return
        elif character in "'\"":
            quote.append(character)
        yield "\n" if character == ";" and not quote else character, (row, column)


def _free_form(lines: Sequence[str]) -> Iterator[tuple[str, tuple[int, int]]]:
    continued, quote = False, list[str]()
    for row, line in enumerate(lines):
        start = re.match(r"(?i)\s*(?:(!\$cuf)|!@cuf\b)?\s*(&)?", line)
        assert start is not None
        rest = line[start.end() :]
        if not start[2] and (not rest.strip() or rest[0] in "!#"):
            continue
        if not continued:
            quote.clear()
            yield "\n", (row, 0)
            yield from ((c, (row, start.start(1) + i)) for i, c in enumerate(start[1] or ""))
        if not start[2]:
            yield " ", (row, max(start.end() - 1, 0))
        own = list(_code(line.rstrip(), row, start.end(), quote))
        while own and own[-1][0] in " \t":
            own.pop()
        continued = bool(own) and own[-1][0] == "&"
        yield from own[: len(own) - continued]


def _fixed_form(lines: Sequence[str]) -> Iterator[tuple[str, tuple[int, int]]]:
    quote: list[str] = []
    for row, line in enumerate(lines):
        sentinel = line[1:5].lower() if line[:1] in "cC*!" else None
        if sentinel not in (None, "$cuf", "@cuf") or line.lstrip()[:1] in ("", "#"):
            continue
        if line[5:6].strip(" 0") and (sentinel or not line[:5].strip(" ")):
            yield from _code(line, row, 6, quote)
        elif sentinel or line.lstrip()[0] != "!":
            quote.clear()
            yield "\n", (row, 0)
            yield from ((c, (row, i)) for i, c in enumerate("!$cuf" * (sentinel == "$cuf")))
            yield from _code(line, row, 5 if sentinel else 0, quote)
