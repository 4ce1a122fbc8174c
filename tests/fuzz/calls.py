"""Statements that are moved into a device function or a lambda, and called.

The variables that they read become arguments of every kind, and so do the four that they change.
"""

import random
import re
from dataclasses import replace

from expressions import BLOCK

PRELUDE = """\
struct State { unsigned u, v, w; float f; };
template <class A, class B> struct Pair { A first; char between[3]; B second; };
template <class A, class B> __device__ Pair<A, B> paired(A a, B b) { return {a, {}, b}; }
"""
_OF_THE_KERNEL = re.compile(
    "a|b|order|x|out|alias|y|d|wide|bytes|zeros|n|few|big|huge"
    "|gx|gy|height|total|g|t|size|own|s|tile|j[rcdm]"
)
_CHANGING = {"u": "unsigned", "v": "unsigned", "w": "unsigned", "f": "float"}
_MEMBERS = " ".join(f"{type} &{name} = state.{name};" for name, type in _CHANGING.items())
_PACK, _UNPACK = "State held{u, v, w, f};", "u = held.u, v = held.v, w = held.w, f = held.f;"
# How those four travel: the parameters, the function's first line, what it returns, and the call.
_CONVENTIONS = (
    ("unsigned &u, unsigned &v, unsigned &w, float &f", "", "", "CALL(u, v, w, f REST);"),
    ("unsigned &u, unsigned v, unsigned &w, float &f", "", "v", "v = CALL(u, v, w, f REST);"),
    (
        "unsigned *pu, unsigned *pv, unsigned *pw, float f",
        "unsigned &u = *pu, &v = *pv, &w = *pw;",
        "f",
        "f = CALL(&u, &v, &w, f REST);",
    ),
    ("State state", _MEMBERS, "state", f"{_PACK} held = CALL(held REST); {_UNPACK}"),
    ("State &state", _MEMBERS, "", f"{_PACK} CALL(held REST); {_UNPACK}"),
)


class Calls:
    """A part of `Kernel`."""

    def call(self, scope, kind=None):
        """The function holds a statement of this kind, or else any few."""
        known, name = self.count, self.fresh(f"{self.name}_function")
        convention = self.pick(None, *_CONVENTIONS)
        inlined, times = self.chance(0.45), self.pick(1, 1, 1, 2)
        leave = f"return {convention[2] if convention else ''}".strip()
        inner = replace(scope, jumps=()).inside(scope.level if kind else self.level(scope), leave)
        body = self.statement(kind, inner) if kind else self.block(inner)
        whole = "\n".join([*body, *self.functions_for(body)])
        # Only fibers can synchronise in a function that is not inlined.
        inlined |= bool(re.search(r"__syncthreads|_sync|atomic", whole)) and not self.allow_fibers
        if convention:
            calling = [self._function(name, known, convention, inlined, [*body, f"  {leave};"])]
        else:
            calling = [f"[&]() {'' if inlined else '__attribute__((noinline)) '}{{", *body, "}();"]
        # All threads may have left between a write to shared memory and its barrier.
        if inner.level == BLOCK and "__syncthreads" in whole and re.search(r"\breturn\b", whole):
            calling.append("__syncthreads();")
        return calling * (times if convention else 1)

    def functions_for(self, lines):
        """The definitions that these lines need, callees first."""
        text, needed = "\n".join(lines), []
        for name, definition in reversed(self.functions.items()):
            if f"{name}(" in text:
                needed.insert(0, definition)
                text += definition
        return needed

    def _function(self, name, known, convention, inlined, body):
        """Defines it, and gives the call. Variables numbered up to `known` are the caller's."""
        parameters, opening, result, calling = convention
        words = dict.fromkeys(re.findall(r"(?<![.\w])[a-z]\w*", "\n".join(body)))
        numbered = {f"{prefix}{i}" for prefix in "jk" for i in range(known + 1)}
        read = [word for word in words if _OF_THE_KERNEL.fullmatch(word) or word in numbered]
        parameters, openings, arguments = [parameters], [opening], []
        # Leaving a statement out must not change the kernel's other random choices.
        choose = random.Random(name).choice
        while read:
            word, type = read.pop(), f"T{len(arguments)}"
            way = choose(["value"] * 3 + ["reference", "pointer"] + ["struct"] * 2 * bool(read))
            if word == "gx" and not self.strides and way != "value":
                openings.append(f"{self.index_type} gx = blockIdx.x * blockDim.x + threadIdx.x;")
                continue
            parameter, argument = f"{type} {'&' * (way == 'reference')}{word}", word
            if way == "pointer":
                parameter, argument = f"{type} *to_{word}", f"&{word}"
                openings.append(f"auto &{word} = *to_{word};")
            elif way == "struct":
                other = read.pop()
                parameter, argument = f"{type} with_{word}", f"paired({word}, {other})"
                openings.append(f"auto {word} = with_{word}.first;")
                openings.append(f"auto {other} = with_{word}.second;")
            parameters.append(parameter)
            arguments.append(argument)
        types = ", ".join(f"class T{i}" for i in range(len(arguments))) or "class = void"
        returns = {**_CHANGING, "state": "State", "": "void"}[result]
        head = f"template <{types}> __device__ {'' if inlined else '__noinline__ '}{returns}"
        lines = [head, f"{name}({', '.join(parameters)}) {{", f"  {' '.join(openings)}", *body]
        self.functions[name] = "\n".join([*lines, "}\n"])
        rest = "".join(f", {argument}" for argument in arguments)
        return f"{{ {calling.replace('CALL', name).replace(' REST', rest)} }}"
