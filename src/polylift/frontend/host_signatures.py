"""The source-level signatures of the functions that a C or C++ file exports, from its LLVM IR."""

from __future__ import annotations

import re
from dataclasses import replace

from polylift.frontend.debug_info import DebugInfo
from polylift.frontend.llvm_lines import metadata_of
from polylift.signature import Parameter, Signature, SourceType

_DEFINITION = re.compile(r'(?m)^define ([^@]*)@("[^"]*"|[-\w$.]+)\(.* !dbg (!\d+)')
_HIDDEN = {"internal", "private", "hidden", "available_externally"}


def exported_signatures(ir_text: str) -> tuple[Signature, ...]:
    """Member functions, and what the system's headers define, are left out."""
    reader = _Reader(metadata_of(ir_text))
    return tuple(
        reader.signature(symbol.strip('"').removeprefix("\\01"), record)
        for words, symbol, record in _DEFINITION.findall(ir_text)
        if not _HIDDEN & set(words.split()) and reader.is_users_free_function(record)
    )


class _Reader(DebugInfo):
    def is_users_free_function(self, record: str) -> bool:
        return "declaration" not in self.node(record) and not self.is_library(record)

    def signature(self, symbol: str, record: str) -> Signature:
        node = self.node(record)
        result, *types = self.items(self.node(node["type"]).get("types", "")) or ["null"]
        variables = map(self.node, self.items(node.get("retainedNodes", "")))
        names = {int(v["arg"]): v.get("name", "") for v in variables if "arg" in v}
        # A last type of null stands for the ellipsis.
        parameters = tuple(
            Parameter(names.get(position, ""), self._passed(each))
            for position, each in enumerate(types, 1)
            if each != "null"
        )
        return Signature(symbol, self.qualified_name(record), parameters, self._passed(result))

    def _passed(self, record: str) -> SourceType:
        found = self._type(record, depth=0)
        if found.kind == "struct" and self._is_irregular(record):
            return replace(found, kind="opaque")
        # A variable-length array says nothing of its size, so only its elements can be checked.
        while (row := found.element) and row.kind == "array" and not row.size:
            found = replace(found, element=row.element)
        return found

    def _is_irregular(self, record: str) -> bool:
        """Whether its fields do not tell how a struct is passed by value."""
        node, text = self.node(record), self._text.get(record, "")
        if re.search("DIFlagBitField|DIFlagTypePassByReference|DIFlagVector", text):
            return True
        if node.get("tag") == "DW_TAG_pointer_type" or "DIFlagStaticMember" in text:
            return False
        inner = [node.get("baseType", ""), *self.items(node.get("elements", ""))]
        return any(self._is_irregular(each) for each in inner if each.startswith("!"))
