"""Tell a debugger which source line, and which inlined calls, each instruction came from.

The records describe no variables, and change nothing in the code. The passes copy a line many
times, and gdb breaks at only one copy in each scope, so every region is a scope of its own.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from xdsl.ir import Block, Operation

from polylift.backend.functions import FunctionWriter, Surroundings
from polylift.backend.llvm_text import Code, Type, Value, quoted
from polylift.diagnostics import Frame
from polylift.ir import attributes as at
from polylift.ir import symbols

# Of a module: it is to have line tables.
WANTED = "polylift.line_tables"
_FIRST_NUMBER = 3_000_000  # far above those of the module's other metadata


def _string(text: str) -> str:
    return quoted(os.fsencode(text))


class LineTables:
    """The debug records of one module."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._known: dict[object, str] = {}
        self._unit = ""
        self._retained: dict[str, list[str]] = {}  # of each function's subprogram

    def writer(self, function: Operation, around: Surroundings) -> FunctionWriter:
        """A kernel's entry has no lines, since it runs none of the kernel's."""
        if symbols.KERNEL in function.attributes or not at.frames_in(function.location):
            return FunctionWriter(function, around)
        return _LocatingWriter(function, around, self)

    def _record(self, text: str, owner: object = None) -> str:
        """Records that read the same are one, unless they have different owners."""
        if (text, owner) not in self._known:
            name = self._known[text, owner] = f"!{_FIRST_NUMBER + len(self._lines)}"
            self._lines.append(f"{name} = {text}")
        return self._known[text, owner]

    def _file(self, frame: Frame) -> str:
        name, folder = _string(frame.place.file), _string(str(Path.cwd()))
        return self._record(f"!DIFile(filename: {name}, directory: {folder})")

    def subprogram(self, frame: Frame, owner: Operation | None = None) -> str:
        """An inlined function has no owner, and is known by its name and its file."""
        file, line = self._file(frame), frame.place.line if owner else 0
        self._unit = self._unit or self._record(
            f"distinct !DICompileUnit(language: DW_LANG_C_plus_plus, file: {file},"
            ' producer: "polylift", isOptimized: true, emissionKind: FullDebug)'
        )
        signature = self._record("!DISubroutineType(types: !{null})")
        return self._record(
            f"distinct !DISubprogram(name: {_string(frame.function)}, scope: {file}, file: {file},"
            f" line: {line}, scopeLine: {line}, type: {signature}, unit: {self._unit},"
            " spFlags: DISPFlagDefinition | DISPFlagOptimized)",
            owner,
        )

    def scope(self, frame: Frame, subprogram: str, region: object) -> str:
        """LLVM and gdb drop a scope that declares nothing, so it uses an empty namespace."""
        fields = f"scope: {subprogram}, file: {self._file(frame)}"
        scope = self._record(f"distinct !DILexicalBlock({fields})", region)
        nothing = self._record('!DINamespace(name: "__polylift", scope: null)')
        fields = f"tag: DW_TAG_imported_module, scope: {scope}, entity: {nothing}"
        self._retained.setdefault(subprogram, []).append(
            self._record(f"!DIImportedEntity({fields})")
        )
        return scope

    def location(self, frames: list[Frame], function: str) -> str:
        """`frames` start with the innermost, and end in `function`: a subprogram or its scope."""
        outer = ""
        for frame in reversed(frames):
            scope, file = self.subprogram(frame) if outer else function, self._file(frame)
            scope = self._record(
                f"!DILexicalBlockFile(scope: {scope}, file: {file}, discriminator: 0)"
            )
            column = frame.place.column if frame.place.column < 2**16 else 0  # LLVM's limit
            fields = f"line: {frame.place.line}, column: {column}, scope: {scope}"
            outer = self._record(f"!DILocation({fields}{f', inlinedAt: {outer}' * bool(outer)})")
        return outer

    def lines(self) -> list[str]:
        if not self._unit:
            return []
        versions = ('!{i32 2, !"Debug Info Version", i32 3}', '!{i32 7, !"Dwarf Version", i32 5}')
        flags = ", ".join(map(self._record, versions))
        lists = [f"!llvm.dbg.cu = !{{{self._unit}}}", f"!llvm.module.flags = !{{{flags}}}"]
        lines = list(self._lines)
        for subprogram, nodes in self._retained.items():
            i = int(subprogram[1:]) - _FIRST_NUMBER
            lines[i] = f"{lines[i].removesuffix(')')}, retainedNodes: !{{{', '.join(nodes)}}})"
        return [*lines, *lists]


class _LocatedCode(Code):
    location = ""

    def do(self, text: str) -> None:
        super().do(f"{text}, !dbg {self.location}")

    def let(self, t: Type, text: str) -> Value:
        return super().let(t, f"{text}, !dbg {self.location}")


class _LocatingWriter(FunctionWriter):
    _code: _LocatedCode

    def __init__(self, function: Operation, around: Surroundings, tables: LineTables) -> None:
        super().__init__(function, around)
        own = at.frames_in(function.location)[-1]
        own = Frame(own.function or symbols.name_of(function), own.place)
        self._tables, self._subprogram = tables, tables.subprogram(own, function)
        self._own, self._scopes = own, dict[Block | None, str]()
        self._locations: dict[tuple[int, str], str] = {}  # by identity: attributes are slow to hash
        self._code = _LocatedCode(around.declarations)
        self._code.location = tables.location([own], self._subprogram)

    def write(self, attributes: str) -> str:
        return super().write(f"{attributes} !dbg {self._subprogram}")

    def _located(
        self, write: Callable[[Operation, list[Value]], list[Value]], op: Operation, x: list[Value]
    ) -> list[Value]:
        around = self._code.location
        if (region := op.parent) not in self._scopes:
            self._scopes[region] = self._tables.scope(self._own, self._subprogram, region)
        if (key := (id(op.location), self._scopes[region])) not in self._locations:
            frames = at.frames_in(op.location)
            self._locations[key] = self._tables.location(frames, self._scopes[region])
        self._code.location = self._locations[key] or around
        results = write(op, x)
        self._code.location = around
        return results

    def _statement(self, op: Operation, x: list[Value]) -> list[Value]:
        return self._located(super()._statement, op, x)

    def _branch(self, op: Operation, x: list[Value]) -> list[Value]:
        return self._located(super()._branch, op, x)

    def _counted(self, op: Operation, x: list[Value]) -> list[Value]:
        return self._located(super()._counted, op, x)

    def _repeat(self, op: Operation, x: list[Value]) -> list[Value]:
        return self._located(super()._repeat, op, x)
