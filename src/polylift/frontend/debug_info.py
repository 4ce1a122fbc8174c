"""Source places, names and types, from a module's debug records."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from polylift.diagnostics import Frame, Location
from polylift.frontend.llvm_syntax import Function
from polylift.frontend.llvm_tokens import Tokens, bare
from polylift.signature import Field, Kind, Parameter, SourceType

Node = dict[str, str]
_OWN_HEADERS = str(Path(__file__).resolve().parent.parent / "runtime")
_LIBRARY_FOLDERS = (_OWN_HEADERS, "/usr/include/", "/usr/lib/gcc/")
_ENCODINGS: dict[str, Kind] = {
    "DW_ATE_boolean": "bool",
    "DW_ATE_float": "float",
    "DW_ATE_signed": "int",
    "DW_ATE_signed_char": "int",
    "DW_ATE_unsigned": "uint",
    "DW_ATE_unsigned_char": "uint",
    "DW_ATE_UTF": "uint",
}
_POINTERS = {"DW_TAG_pointer_type": "*", "DW_TAG_reference_type": "&"}
_RECORDS = ("DW_TAG_structure_type", "DW_TAG_class_type", "DW_TAG_union_type")


class DebugInfo:
    def __init__(self, metadata: Mapping[str, str]) -> None:
        self._text = metadata
        self._nodes: dict[str, Node] = {}
        self._locations: dict[str, Location | None] = {}
        self._files: dict[str, tuple[str, bool]] = {}

    def node(self, name: str) -> Node:
        """A record's fields, each as its first token."""
        if name not in self._nodes:
            fields: Node = {}
            t = Tokens(self._text.get(name, ""))
            while t.peek():
                key = t.take()
                if t.accept(":"):
                    fields.setdefault(key, bare(t.take()))
            self._nodes[name] = fields
        return self._nodes[name]

    def items(self, name: str) -> list[str]:
        """The tokens of a list."""
        text = self._text.get(name, "!{}")
        return [item for item in Tokens(text[text.index("{") :]).group() if item != ","]

    def _file(self, name: str) -> tuple[str, bool]:
        """A file's path, and whether it is a library's rather than the user's."""
        if name not in self._files:
            node = self.node(name)
            given = node.get("filename", "")
            full = os.path.normpath(Path(node.get("directory", ""), given))
            shown = given if os.path.normpath(Path.cwd() / given) == full else full
            self._files[name] = shown, os.path.realpath(full).startswith(_LIBRARY_FOLDERS)
        return self._files[name]

    def location(self, name: str) -> Location | None:
        """Where a record points; for code inlined from a library, the user's call."""
        if name and name not in self._locations:
            node = self.node(name)
            node = self.node(node["var"]) if "var" in node else node
            file = node.get("file") or self.node(node.get("scope", "")).get("file", "")
            path, library = self._file(file)
            line = int(node.get("line", 0))
            if "inlinedAt" in node and (library or not line):
                self._locations[name] = self.location(node["inlinedAt"])
            else:
                column = int(node.get("column", 0))
                self._locations[name] = Location(path, line, column) if line else None
        return self._locations.get(name)

    def frames(self, name: str) -> tuple[Frame, ...]:
        """The record's `location`, and then the user's calls that were inlined to put it there."""
        found = []
        while place := self.location(name):
            node = self.node(name)
            caller = node.get("inlinedAt", "")
            if place is not self.location(caller):
                scope = name if "name" in node else node.get("scope", "")
                found.append(Frame(self.qualified_name(scope), place))
            name = caller
        return tuple(found)

    def is_library(self, record: str) -> bool:
        return self._file(self.node(record).get("file", ""))[1]

    def name(self, record: str) -> str:
        node = self.node(record)
        return (self.node(node["var"]) if "var" in node else node).get("name", "")

    def qualified_name(self, record: str) -> str:
        names = []
        while record.startswith("!"):
            node = self.node(record)
            if "name" in node:
                names.append(node["name"])
            record = node.get("scope", "")
        return "::".join(reversed(names))

    def parameters(self, function: Function) -> tuple[Parameter, ...]:
        declared = self.items(self.node(self.node(function.debug).get("type", "")).get("types", ""))
        if len(declared) != len(function.parameters) + 1:
            declared = ["null"] * (len(function.parameters) + 1)
        found = []
        for record, parameter in zip(declared[1:], function.parameters, strict=True):
            size = (parameter.by_value or parameter.type).size
            source = self._type(record, depth=0)
            if source.size != size:
                source = SourceType("opaque", source.spelling, size)
            found.append(Parameter(parameter.name, source))
        return tuple(found)

    def variable_type(self, record: str) -> SourceType:
        return self._type(self.node(record).get("type", ""), depth=0)

    def _type(self, record: str, depth: int, const: bool = False) -> SourceType:
        """`depth` counts pointers: what lies behind a second one is not described."""
        node = self.node(record)
        if not node:
            return SourceType("void", "void", 0, const)
        tag, name, size = node.get("tag", ""), node.get("name", ""), int(node.get("size", 0)) // 8
        base = node.get("baseType", "")
        spelling = ("const " if const else "") + name
        if "encoding" in node:
            # Its record is that of a half, and NumPy has no such type.
            kind = "opaque" if name == "__bf16" else _ENCODINGS.get(node["encoding"], "opaque")
            return SourceType(kind, spelling, size, const)
        if tag in _POINTERS:
            target = self._type(base, depth + 1)
            return SourceType("pointer", f"{target.spelling} {_POINTERS[tag]}", 8, const, target)
        if tag == "DW_TAG_array_type":
            item = self._type(base, depth, const)
            if node.get("flags") == "DIFlagVector":
                lanes = int(self.node(self.items(node["elements"])[0])["count"])
                return SourceType("array", f"{item.spelling}{lanes}", size, const, item, (), lanes)
            return SourceType("array", f"{item.spelling}[]", size, const, item)
        if tag in _RECORDS and depth < 2 and size:
            members = map(self.node, self.items(node.get("elements", "")))
            fields = tuple(field for member in members for field in self._fields(member, depth))
            return SourceType("struct", spelling, size, const, fields=fields)
        if tag in _RECORDS or "types" in node:
            return SourceType("opaque", spelling, size, const)
        # Typedefs, qualifiers and enumerations stand for their base type.
        return self._type(base, depth, const or tag == "DW_TAG_const_type")

    def _fields(self, member: Node, depth: int) -> list[Field]:
        tag, offset = member.get("tag"), int(member.get("offset", 0)) // 8
        if tag == "DW_TAG_inheritance":
            inherited = self._type(member["baseType"], depth).fields
            return [Field(field.name, offset + field.offset, field.type) for field in inherited]
        if tag != "DW_TAG_member" or "size" not in member or "extraData" in member:
            return []
        return [Field(member.get("name", ""), offset, self._type(member["baseType"], depth))]
