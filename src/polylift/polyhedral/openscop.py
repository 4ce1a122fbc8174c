"""Print models in OpenScop 1.0, the format of Clan, Candl, Pluto and CLooG.

A relation is a union of matrices. A row is a constraint: 0 for `= 0` or 1 for `>= 0`, then the
coefficients of the output, input and local dimensions and of the parameters, then the constant.
An access's first output is the number of its array. A dependence's outputs are its source's
counters and element, and its inputs are its target's.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product, takewhile

import islpy as isl

from polylift.polyhedral.scop import Reference, Scop, Statement

_Dim = isl.dim_type
_COLUMNS = (_Dim.out, _Dim.in_, _Dim.div, _Dim.param, _Dim.cst)
_SIDES = (_Dim.in_, _Dim.out)


def as_openscop(scops: Sequence[Scop]) -> str:
    return "\n".join("\n".join(_scop(scop)) + "\n" for scop in scops)


def _scop(scop: Scop) -> list[str]:
    arrays = list(dict.fromkeys(r.array for s in scop.statements for r in s.references))
    lines = ["<OpenScop>", "", f"# {scop.function}, {scop.location.file}:{scop.line}"]
    lines += ["# Language", "C", ""]
    lines += _relation("CONTEXT", isl.Map.from_range(scop.context.from_params()))
    lines += ["# Parameters are named", "1" if scop.parameters else "0"]
    if scop.parameters:
        lines += ["<strings>", " ".join(scop.parameters), "</strings>"]
    lines += ["", "# Number of statements", str(len(scop.statements)), ""]
    for statement in scop.statements:
        lines += _statement(statement, arrays)
    depth = max(len(statement.order) for statement in scop.statements)
    names = [f"c{i}" for i in range(depth)]
    while not {*scop.parameters, *arrays}.isdisjoint(names):
        names = [f"c{name}" for name in names]
    lines += ["<scatnames>", " ".join(names), "</scatnames>", "", "<arrays>", str(len(arrays))]
    lines += [f"{number} {name}" for number, name in enumerate(arrays, 1)]
    found = list(_dependences(scop, arrays))
    lines += ["</arrays>", "", "<dependence>", "# Number of dependences", str(len(found))]
    return [*lines, *(line for each in found for line in each), "</dependence>", "", "</OpenScop>"]


def _dependences(scop: Scop, arrays: list[str]) -> Iterator[list[str]]:
    """One for each pair of references, each loop that carries it, and each convex piece."""
    numbers = {statement.name: number for number, statement in enumerate(scop.statements)}
    kinds = {"RAW": (True, False), "WAR": (False, True), "WAW": (True, True)}
    for kind, union in zip(kinds, (scop.flow, scop.anti, scop.output), strict=True):
        relations: list[isl.Map] = []
        union.foreach_map(relations.append)
        ends = {
            tuple(numbers[str(each.get_tuple_name(side))] for side in _SIDES): each
            for each in relations
        }
        for (x, y), relation in sorted(ends.items()):
            source, target = scop.statements[x], scop.statements[y]
            for (i, a), (j, b) in product(
                enumerate(source.references), enumerate(target.references)
            ):
                if a.array != b.array or (a.writes, b.writes) != kinds[kind]:
                    continue
                meeting = relation.intersect(a.relation.apply_range(b.relation.reverse()))
                first, second = (_numbered(each, arrays).domain_map() for each in (a, b))
                sizes = [
                    r.dim(d) + (d == _Dim.out) for r in (a.relation, b.relation) for d in _SIDES
                ]
                for depth, carried in _by_depth(meeting, source, target):
                    pairs = second.apply_range(carried.reverse()).apply_range(first.reverse())
                    pairs = pairs.flatten().align_params(source.domain.get_space()).coalesce()
                    for piece in () if pairs.is_empty() else pairs.get_basic_maps():
                        yield [
                            "# Kind; source and target statements; depth; their references",
                            *map(str, (kind, x, y, depth, i, j)),
                            "# Counters and subscripts of each; local dimensions",
                            " ".join(map(str, (*sizes, piece.dim(_Dim.div), 0, 0, 0))),
                            *_relation("UNDEFINED", isl.Map.from_basic_map(piece)),
                        ]


def _by_depth(relation: isl.Map, source: Statement, target: Statement) -> list[tuple[int, isl.Map]]:
    """Pairs in one iteration of all their common loops count with the innermost."""
    common = takewhile(
        lambda pair: pair[0] == pair[1], zip(source.order, target.order, strict=False)
    )
    found: list[tuple[int, isl.Map]] = []
    for counter in (x for x, _ in common if isinstance(x, str)):
        i, j = (each.domain.find_dim_by_name(_Dim.set, counter) for each in (source, target))
        same = relation.equate(_Dim.in_, i, _Dim.out, j)
        found.append((len(found) + 1, relation.subtract(same)))
        relation = same
    return [*found, (len(found), relation)]


def _numbered(reference: Reference, arrays: list[str]) -> isl.Map:
    access = reference.relation.insert_dims(_Dim.out, 0, 1)
    return access.fix_val(_Dim.out, 0, isl.Val(arrays.index(reference.array) + 1))


def _statement(statement: Statement, arrays: list[str]) -> list[str]:
    domain = statement.domain
    counters = [str(name) for name in domain.get_var_names(_Dim.set)]
    lines = [f"# {statement.name}, line {statement.line}", "# Number of relations"]
    lines += [str(2 + len(statement.references)), ""]
    lines += _relation("DOMAIN", isl.Map.from_range(domain))
    times = f"{{ [{', '.join(counters)}] -> [{', '.join(map(str, statement.order))}] }}"
    lines += _relation("SCATTERING", isl.Map(times).align_params(domain.get_space()))
    for reference in statement.references:
        kind = "READ" if not reference.writes else "WRITE" if reference.certain else "MAY_WRITE"
        lines += _relation(kind, _numbered(reference, arrays))
    lines += ["# Number of extensions", "1", "<body>", "# Number of counters", str(len(counters))]
    return [*lines, *([" ".join(counters)] if counters else []), statement.text, "</body>", ""]


def _relation(kind: str, relation: isl.Map) -> list[str]:
    pieces = relation.get_basic_maps() or [isl.BasicMap.empty(relation.get_space())]
    lines = [kind, *([str(len(pieces))] if len(pieces) > 1 else [])]
    for piece in pieces:
        equalities = _rows(piece.equalities_matrix(*_COLUMNS))
        # Tools expect row i to define output i, with a coefficient of -1.
        equalities = [
            [-x for x in row] if next(filter(None, row)) > 0 else row for row in equalities
        ]
        equalities.sort(key=lambda row: [x == 0 for x in row])
        rows = [[0, *row] for row in equalities]
        rows += [[1, *row] for row in _rows(piece.inequalities_matrix(*_COLUMNS))]
        sizes = [piece.dim(each) for each in _COLUMNS[:-1]]
        lines.append(" ".join(map(str, [len(rows), sum(sizes) + 2, *sizes])))
        lines += [" ".join(f"{x:4}" for x in row) for row in rows]
    return [*lines, ""]


def _rows(matrix: isl.Mat) -> list[list[int]]:
    return [
        [matrix.get_element_val(i, j).to_python() for j in range(matrix.cols())]
        for i in range(matrix.rows())
    ]
