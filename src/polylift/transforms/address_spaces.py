"""Answer what inline PTX asks about address spaces, on a target whose pointers are flat.

    %a = to_shared(%tile + %i)          %a = start of tile + %i
    %p = from_shared(%a + 16)     ->    %p = %tile + (%a + 16 - start of tile)

Each shared variable gets a range of small addresses. Where a value is seen to derive from one
variable, as it nearly always is, the answer is arithmetic. Otherwise it tests each in turn.

A function that may trade pointers with another file cannot know all the variables. It tells the
runtime of those whose addresses it lets go, and the runtime gives out the ranges and tests them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from xdsl.dialects import arith, llvm
from xdsl.ir import Attribute, Operation, SSAValue

from polylift.analysis import effects
from polylift.analysis.effects import Root
from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder
from polylift.ir.structure import body, definer, functions, parent, replace, walk
from polylift.transforms.barrier_words import add_barrier_words

_FIRST_ADDRESS = 1024  # so that no variable is at null
_SPACING = 1024  # keeps every alignment, and each variable's end apart from the next one's start
_MOST_DYNAMIC_BYTES = 228 * 1024
_QUESTIONS = (symbols.TO_SHARED, symbols.FROM_SHARED, symbols.IN_SPACE)
_SPACE_OF_ROOT = {"private": "local", "shared": "shared", "by_value": "param", "argument": "global"}
_SPACE_OF_VARIABLE = {"shared": "shared", "constant": "const"}
_NAMED_SPACES = ("shared", "const")  # those that runtime/spaces.c knows


@dataclass(frozen=True)
class _Object:
    root: Root
    space: str
    size: int
    start: int = 0  # its address in shared memory

    def pointer(self, b: Builder) -> SSAValue:
        identity = self.root.identity
        if identity is None:
            return b.apply(ops.DynamicShared, (), ty.PTR)
        return b.address_of(identity) if isinstance(identity, str) else identity

    def distance(self, b: Builder, pointer: SSAValue) -> SSAValue:
        return b.sub(*(b.reinterpret(end, ty.I64) for end in (pointer, self.pointer(b))))


def resolve_spaces(module: Operation, has_other_callers: bool = False) -> None:
    """Needs each kernel to be still the code of one thread."""
    callees = {f: [(op, at.get_text(op, "callee")) for op in walk(f)] for f in functions(module)}
    called = {name for calls in callees.values() for _, name in calls}
    if symbols.BARRIER_WORDS in called:
        add_barrier_words(module, "weak" if has_other_callers else "internal")
    trading = _trading_functions(module) if has_other_callers else set()
    variables = _variables(module)
    for function, calls in callees.items():
        questions = [op for op, name in calls if name.startswith(_QUESTIONS)]
        if questions or function in trading:
            answers = (_RuntimeAnswers if function in trading else _Answers)(function, variables)
            # Every question is answered before any goes, since answers look through the others.
            for op, answer in [(op, answers.to(op)) for op in questions]:
                replace(op, [answer])


def _trading_functions(module: Operation) -> set[Operation]:
    """Those that call another file or are called by one, and all that calls connect with them."""
    defined = {symbols.name_of(function): function for function in functions(module)}
    taken = set(symbols.address_taken(module))
    neighbours = {function: set[Operation]() for function in defined.values()}
    found = set[Operation]()
    for name, function in defined.items():
        is_exported = name in taken or at.get_text(function, symbols.LINKAGE) != "internal"
        if is_exported and symbols.KERNEL not in function.attributes:
            found.add(function)
        for call in filter(symbols.is_device_call, walk(function)):
            if callee := defined.get(at.get_text(call, "callee")):
                neighbours[function].add(callee)
                neighbours[callee].add(function)
            else:
                found.add(function)
    pending = list(found)
    for function in pending:
        pending += neighbours[function] - found
        found |= neighbours[function]
    return found


def _variables(module: Operation) -> dict[Root, _Object]:
    found, start = {}, _FIRST_ADDRESS
    for name, variable in symbols.globals_of(module).items():
        space = _SPACE_OF_VARIABLE.get(at.get_text(variable, "space"), "global")
        root, size = Root("global", name), at.get_number(variable, "size")
        found[root] = _Object(root, space, size, start)
        start += (size // _SPACING + 1) * _SPACING if space == "shared" else 0
    dynamic = Root("shared")
    return {**found, dynamic: _Object(dynamic, "shared", _MOST_DYNAMIC_BYTES, start)}


class _Answers:
    def __init__(self, function: Operation, variables: dict[Root, _Object]) -> None:
        self._b, self._function, self._variables = Builder(function), function, variables

    def to(self, question: Operation) -> SSAValue:
        name, x = at.get_text(question, "callee"), question.operands[0]
        self._b.before(question)
        if name.startswith(symbols.IN_SPACE):
            return self._lies_in(x, name.removeprefix(symbols.IN_SPACE))
        return self._to_shared(x) if name == symbols.TO_SHARED else self._from_shared(x)

    def _start(self, variable: _Object) -> SSAValue:
        return self._b.constant(variable.start, ty.I32)

    def _to_shared(self, pointer: SSAValue) -> SSAValue:
        b, candidates = self._b, self._candidates(self._roots(pointer), "shared")
        distances = [self._distance(pointer, each) for each in candidates]
        choices = [
            (distance, each.size, b.add(b.resize(distance, ty.I32), self._start(each)))
            for distance, each in zip(distances, candidates, strict=True)
        ]
        answer = choices[0][2] if choices else b.constant(0, ty.I32)
        # One variable's end may be another's start, and then it is the start that is meant.
        for test, tried in (("eq", choices[1:]), ("ult", choices if choices[1:] else ())):
            for distance, size, address in tried:
                answer = b.select(b.compare(test, distance, size), address, answer)
        return answer

    def _from_shared(self, address: SSAValue) -> SSAValue:
        b = self._b
        answer = b.constant(0, ty.PTR)
        for i, each in enumerate(self._candidates(self._origins(address), "shared")):
            start = self._start(each)
            beyond = b.compare("uge", address, start) if i else b.boolean(True)
            answer = b.select(beyond, b.offset(each.pointer(b), b.sub(address, start)), answer)
        return answer

    def _distance(self, pointer: SSAValue, target: _Object) -> SSAValue:
        """As the sum of its offsets if it can be, so that it is still seen to be linear."""
        b, op = self._b, definer(pointer)
        if type(op) is llvm.GEPOp:
            stride = ty.size_of(op.properties["elem_type"])
            return b.add(self._distance(op.operands[0], target), b.mul(op.operands[1], stride))
        if type(op) in (ops.AddressOf, ops.DynamicShared) and target.root in effects.roots(pointer):
            return b.constant(0, ty.I64)
        return target.distance(b, pointer)

    def _roots(self, pointer: SSAValue) -> set[Root]:
        op = definer(effects.base(pointer))
        if at.get_text(op, "callee") == symbols.FROM_SHARED:
            return self._origins(op.operands[0])
        return set(effects.roots(pointer))

    def _origins(self, address: SSAValue) -> set[Root]:
        """The variables that an address in shared memory may be computed from."""
        found, seen, pending = set[Root](), {address}, [address]
        for value in pending:
            op, sources = definer(value), effects.choices(value)
            if at.get_text(op, "callee") == symbols.TO_SHARED:
                found |= self._roots(op.operands[0])
            elif sources is None and type(op) in arith.Arith.operations:
                sources = list(op.operands)
            elif sources is None and _may_be_an_address(op):
                found.add(effects.UNKNOWN)
            pending += [source for source in sources or () if source not in seen]
            seen.update(sources or ())
        return found or {effects.UNKNOWN}

    def _candidates(self, roots: set[Root], space: str) -> list[_Object]:
        """In the order of their addresses."""
        visible = self._visible if effects.UNKNOWN in roots else roots
        objects = [x for root, x in self._variables.items() if root in visible and x.space == space]
        if space == "local":
            arrays = [op for op in walk(self._function) if type(op) is llvm.AllocaOp]
            for op in arrays:
                root = Root("private", op.results[0])
                if root in roots or (effects.UNKNOWN in roots and _escapes(op.results[0])):
                    objects.append(_Object(root, space, ty.size_of(op.properties["elem_type"])))
        return objects

    @cached_property
    def _visible(self) -> set[Root]:
        """The variables of the kernels that may run this function."""
        module = self._function.parent_op()
        assert module is not None
        found = set[Root]()
        for reached in map(symbols.reached_from, symbols.kernels(module)):
            if self._function in reached:
                found |= {Root("global", symbols.name_of(item)) for item in reached}
                if any(type(op) is ops.DynamicShared for item in reached for op in walk(item)):
                    found.add(Root("shared"))
        return found

    def _space(self, root: Root) -> str | None:
        known = self._variables.get(root)
        return known.space if known else _SPACE_OF_ROOT.get(root.kind)

    def _lies_in(self, pointer: SSAValue, space: str) -> SSAValue:
        b, roots = self._b, self._roots(pointer)
        spaces = set(map(self._space, roots))
        if None not in spaces and (space not in spaces or len(spaces) == 1):
            return b.boolean(space in spaces)
        others: Sequence[str] = ("shared", "const", "local") if space == "global" else (space,)
        inside = b.boolean(False)
        for test in (test for other in others for test in self._tests(pointer, roots, other)):
            inside = b.either(inside, test)
        return b.negate(inside) if space == "global" else inside

    def _tests(self, pointer: SSAValue, roots: set[Root], space: str) -> list[SSAValue]:
        """The pointer lies in the space if any of them holds."""
        b, candidates = self._b, self._candidates(roots, space)
        return [b.compare("ult", each.distance(b, pointer), each.size) for each in candidates]


class _RuntimeAnswers(_Answers):
    """For a function that may trade pointers with another file. It names its variables first."""

    def __init__(self, function: Operation, variables: dict[Root, _Object]) -> None:
        super().__init__(function, variables)
        b, named = self._b.at_start(body(function)), _let_go(function)
        self._starts = {
            root: self._ask(f"name_{x.space}", ty.I32, x.pointer(b), b.constant(x.size, ty.I64))
            for root, x in variables.items()
            if root in named and x.space in _NAMED_SPACES
        }

    def _ask(self, name: str, result: Attribute, *given: SSAValue) -> SSAValue:
        return self._b.call(symbols.RUNTIME_PREFIX + name, given, [result])[0]

    def _start(self, variable: _Object) -> SSAValue:
        return self._starts[variable.root]

    def _is_one_variable(self, roots: set[Root]) -> bool:
        return len(roots) == 1 and roots <= self._starts.keys()

    def _to_shared(self, pointer: SSAValue) -> SSAValue:
        if self._is_one_variable(self._roots(pointer)):
            return super()._to_shared(pointer)
        return self._ask("to_shared", ty.I32, pointer)

    def _from_shared(self, address: SSAValue) -> SSAValue:
        if self._is_one_variable(self._origins(address)):
            return super()._from_shared(address)
        return self._ask("from_shared", ty.PTR, address)

    def _tests(self, pointer: SSAValue, roots: set[Root], space: str) -> list[SSAValue]:
        if effects.UNKNOWN not in roots or space not in _NAMED_SPACES:
            return super()._tests(pointer, roots, space)
        return [self._b.compare("ne", self._ask(f"is_{space}", ty.I32, pointer), 0)]


def _let_go(function: Operation) -> set[Root]:
    """The variables that it does more with than access, or finds through another's initialiser."""
    variables, found = symbols.globals_of(parent(function)), set[Root]()
    for op in walk(function):
        if type(op) in (ops.AddressOf, ops.DynamicShared):
            others = effects.derived_uses(op.results[0])[2]
            if any(type(user) not in (ops.Atomic, ops.VolatileLoad) for user in others):
                found |= effects.roots(op.results[0])
            if variable := variables.get(at.get_text(op, "symbol")):
                found |= {Root("global", name) for _, name, _ in symbols.relocations(variable)}
    return found


def _may_be_an_address(op: Operation) -> bool:
    return type(op) not in (ops.LaunchValue, ops.LaneId) and op.name != "ub.poison"


def _escapes(array: SSAValue) -> bool:
    others = effects.derived_uses(array)[2]
    return any(type(op) is llvm.StoreOp or symbols.is_device_call(op) for op in others)
