"""Run a source as gcc builds it, and a model instance by instance, on the same arrays."""

import ctypes
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import islpy as isl
import numpy as np

HERE = Path(__file__).parent
ARRAYS = ("A", "B", "x", "y", "F")
SIGNATURE = "int n, int m, double A[][16], double B[][16], double *x, double *y, double *F"


def fresh_arrays():
    return dict(zip(ARRAYS, np.random.default_rng(1).uniform(1, 2, (5, 256)), strict=True))


def call(function, values, arrays, *more):
    pointers = [ctypes.c_void_p(a.ctypes.data) for a in (*arrays.values(), *more)]
    function(values["n"], values["m"], *pointers)


def instrumented(source, folder):
    """The library of an unoptimised build that logs its loads and stores."""
    code, library = folder / "traced.o", folder / "traced.so"
    subprocess.run(["gcc", "-fPIC", "-fsanitize=thread", "-c", source, "-o", code], check=True)
    subprocess.run(["gcc", "-fPIC", "-shared", code, HERE / "trace.c", "-o", library], check=True)
    return ctypes.CDLL(str(library))


def execute(library, name, values):
    """The arrays afterwards, the elements read, and the elements written, in order."""
    arrays, length = fresh_arrays(), ctypes.c_long.in_dll(library, "trace_length")
    length.value = 0
    call(library[name], values, arrays)
    touched = [], []
    for address, writes in (ctypes.c_long * 2 * length.value).in_dll(library, "trace"):
        for array, data in arrays.items():
            if 0 <= address - data.ctypes.data < data.nbytes:
                touched[writes].append((array, (address - data.ctypes.data) // 8))
    return arrays, *touched


def pairs(relation, values):
    """Each pair in a union map, as ((name, coordinates), (name, coordinates))."""
    found, pieces = set(), []
    relation.foreach_map(pieces.append)
    for piece in pieces:
        names = piece.get_tuple_name(isl.dim_type.in_), piece.get_tuple_name(isl.dim_type.out)
        split = piece.dim(isl.dim_type.in_)
        for point in points(piece.wrap(), values):
            found.add(((names[0], point[:split]), (names[1], point[split:])))
    return found


def points(region, values):
    for i, name in enumerate(region.get_var_names(isl.dim_type.param)):
        region = region.fix_val(isl.dim_type.param, i, isl.Val(values[name]))
    found, axes = [], range(region.dim(isl.dim_type.set))
    region.foreach_point(
        lambda p: found.append(
            tuple(p.get_coordinate_val(isl.dim_type.set, i).to_python() for i in axes)
        )
    )
    return found


@dataclass
class Unrolled:
    """A model with its parameters fixed."""

    instances: list  # in the order of the schedule
    reads: dict  # from an instance to its elements
    writes: dict

    @classmethod
    def of(cls, scop, values):
        assert points(scop.context.from_params(), values), "the assumptions do not hold"
        times = dict(pairs(scop.schedule.intersect_domain(scop.domain), values))
        assert len(set(times.values())) == len(times)
        accesses = defaultdict(set), defaultdict(set)
        for table, relation in zip(accesses, (scop.reads, scop.writes), strict=True):
            for instance, element in pairs(relation, values):
                table[instance].add(element)
        return cls(sorted(times, key=times.get), *accesses)

    def flat(self, table, values):
        """The accesses to the arguments, in order, with the subscripts as one offset."""
        return [
            (name, at[0] if len(at) == 1 else at[0] * (values["m"] if name == "F" else 16) + at[1])
            for instance in self.instances
            for name, at in sorted(table[instance])
            if name in ARRAYS
        ]

    def dependences(self):
        """Flow, anti and output dependences, by following every element through the run."""
        flow, anti, output = set(), set(), set()
        writer, readers = {}, defaultdict(list)
        for instance in self.instances:
            flow |= {(writer[e], instance) for e in self.reads[instance] if e in writer}
            for element in self.writes[instance]:
                anti |= {(reader, instance) for reader in readers.pop(element, ())}
                if element in writer:
                    output.add((writer[element], instance))
                writer[element] = instance
            for element in self.reads[instance]:
                readers[element].append(instance)
        return flow, anti, output


def interpreter(scop, folder):
    """A function that runs the statements' text for a list of instances, and gives the arrays."""
    ranks = {
        r.array: r.relation.dim(isl.dim_type.out) for s in scop.statements for r in s.references
    }
    lines = [f"void run(int n, int m, {', '.join(f'void *{a}_' for a in ARRAYS)}, int *next) {{"]
    for name in ARRAYS:
        row = f"[{'m' if name == 'F' else 16}]" * (ranks.get(name) == 2)
        lines.append(f"double (*{name}){row} = {name}_;")
    own = {name: rank for name, rank in ranks.items() if name not in ARRAYS}
    for name, rank in own.items():
        lines.append(f"static double {name}{'[16]' * rank};")
    lines.append("while (*next >= 0) switch (*next++) {")
    for number, statement in enumerate(scop.statements):
        counters = statement.domain.get_var_names(isl.dim_type.set)
        declared = "".join(f"int {counter} = *next++; " for counter in counters)
        lines.append(f"case {number}: {{ {declared}{statement.text} break; }}")
    prelude = "#define floord(a, b) ((a) < 0 ? -((b) - 1 - (a)) / (b) : (a) / (b))\n"
    (folder / "model.c").write_text(prelude + "\n".join(lines) + "}}\n")
    library = folder / "model.so"
    subprocess.run(["gcc", "-fPIC", "-shared", folder / "model.c", "-o", library], check=True)
    numbers = {statement.name: i for i, statement in enumerate(scop.statements)}

    def run(instances, values):
        steps = [x for name, counters in instances for x in (numbers[name], *counters)]
        arrays = fresh_arrays()
        call(ctypes.CDLL(str(library)).run, values, arrays, np.array([*steps, -1], np.int32))
        return arrays

    return run
