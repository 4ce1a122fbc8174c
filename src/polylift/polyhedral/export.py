"""Print models as isl text or JSON."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence

from polylift.polyhedral.openscop import as_openscop
from polylift.polyhedral.scop import Scop


def as_isl(scops: Sequence[Scop]) -> str:
    """Comments, and assignments of objects that isl reads: `name := object;`."""
    paragraphs = []
    for scop in scops:
        lines = [f"# {scop.function}, {scop.location.file}:{scop.line}"]
        lines += [f"# {s.name}, line {s.line}: {s.text}" for s in scop.statements]
        for name in ("context", "domain", "reads", "writes", "schedule", "flow", "anti", "output"):
            pieces = str(getattr(scop, name)).split("; ")
            if len(pieces) > 1:  # isl's order is that of a hash table
                head, pieces[0] = pieces[0].split("{ ", 1)
                pieces[-1] = pieces[-1].removesuffix(" }")
                pieces.sort(key=lambda piece: (piece.index("["), piece))
                pieces = [f"{head}{{\n  " + ";\n  ".join(pieces) + " }"]
            lines.append(f"{name} := {pieces[0]};")
        paragraphs.append("\n".join(lines) + "\n")
    return "\n".join(paragraphs)


def as_json(scops: Sequence[Scop]) -> str:
    entries = [
        {
            "function": scop.function,
            "line": scop.line,
            "parameters": scop.parameters,
            "context": str(scop.context),
            "statements": [
                {
                    "name": statement.name,
                    "line": statement.line,
                    "domain": str(statement.domain),
                    "reads": str(statement.reads),
                    "writes": str(statement.writes),
                }
                for statement in scop.statements
            ],
            "schedule": str(scop.schedule),
            "dependences": str(scop.dependences),
        }
        for scop in scops
    ]
    return json.dumps(entries, indent=2) + "\n"


FORMATS: dict[str, Callable[[Sequence[Scop]], str]] = {
    "isl": as_isl,
    "openscop": as_openscop,
    "json": as_json,
}
