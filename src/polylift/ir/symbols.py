"""What functions and globals say about themselves."""

from __future__ import annotations

from xdsl.dialects import func, llvm
from xdsl.dialects.builtin import ArrayAttr, FunctionType, IntegerAttr, StringAttr
from xdsl.ir import Operation, Region

from polylift.ir import attributes as at
from polylift.ir import ops
from polylift.ir import types as ty
from polylift.ir.structure import all_ops, body, functions, parent, walk

RUNTIME_PREFIX = "__polylift_rt_"
GPU_MODULE = "__polylift_module_"  # its record, whose id `lower-launches` adds to the name
TRAP = RUNTIME_PREFIX + "trap"
EXIT = RUNTIME_PREFIX + "exit"  # ends a thread of a GPU
PRINT = RUNTIME_PREFIX + "vprintf"
ASSERT_FAIL = RUNTIME_PREFIX + "assert_fail"
NEVER_RETURN = frozenset({TRAP, ASSERT_FAIL})
# The C library's functions that compiled code calls by their own names.
LIBRARY_CALLS = frozenset({"memmove", "memset"})

# The pure functions by which translated PTX asks about address spaces. `resolve_spaces` answers.
TO_SHARED = "spaces.to_shared"
FROM_SHARED = "spaces.from_shared"
IN_SPACE = "spaces.is_"  # and then the space, as PTX names it
BARRIER_WORDS = "spaces.barrier_words"  # two for each named barrier, and one for counting votes
BARRIER_WORD_COUNT = 33

MOST_BLOCKS = (2**31 - 1, 65535, 65535)
MOST_THREADS = (1024, 1024, 64)

# Attributes of a function.
KERNEL = "polylift.kernel"  # its name in the source
LINKAGE = "polylift.linkage"  # internal, weak or public
BY_VALUE = "polylift.by_value"  # for each parameter, the size of the struct it points to, or 0
BY_VALUE_ALIGNMENT = "polylift.by_value_alignment"  # likewise; in OpenCL, of any pointee
MAX_THREADS = "polylift.max_threads"
MAY_ASSUME = "polylift.may_assume"  # it has a twin without assumptions, for when they fail
SLOW_TWIN = "polylift.slow_twin"  # so slow that only what seldom fails may be assumed
# Of a kernel for a GPU.
LAUNCH_BOUNDS = "polylift.launch_bounds"  # threads in a block, and blocks on a multiprocessor or 0
RESTRICT = "polylift.restrict"  # the positions of its `__restrict__` pointers
# If it is coarsened: thread factors, block factors, only block (x, y, z each) and flags, as in
# runtime/gpu/abi.h. With VARIANT_OF it serves that kernel's launches.
GPU_VERSION = "polylift.gpu_version"
# Its hidden arguments, for SPIR-V.
TAKES_STATE = "polylift.takes_state"
TAKES_SHARED = "polylift.takes_shared"
# Of a loop: the count of its `#pragma unroll`, or 0 if that has none. The CPU heeds only 1.
UNROLL = "polylift.unroll"
# Of an `scf.if`: its first side is nearly always taken.
LIKELY = "polylift.likely"
# Of a loop: if it waits, then only for earlier blocks.
LOOKS_BACK = "polylift.looks_back"
# Of a library's kernel that has barriers. Its code is long, and is not to be multiplied.
HOLDS_TILES = "polylift.holds_tiles"
# Of a library's kernel: it is launched with MAX_THREADS threads along x.
FILLS_BOUNDS = "polylift.fills_bounds"
# Of a barrier that a warp's threads may reach at different times.
DIVERGENT = "polylift.divergent"
# Of a kernel: what the host code reveals, and the choices that were made for it.
SEEN_BLOCK_SIZES = "polylift.seen_block_sizes"  # x, y and z of each
ALL_SIZES_SEEN = "polylift.all_sizes_seen"
COARSEN_THREADS = "polylift.coarsen_threads"
COARSEN_BLOCKS = "polylift.coarsen_blocks"
VECTOR_WIDTH = "polylift.vector_width"
PREFERRED_STRATEGY = "polylift.preferred_strategy"  # taken if it is legal
# Of a kernel's entry on the CPU: the fields of polylift_kernel in runtime/abi.h.
ORDERED = "polylift.ordered"
PARAMETER_SIZES = "polylift.parameter_sizes"
SHARED_BYTES = "polylift.shared_bytes"
THREAD_CYCLES = "polylift.thread_cycles"
EXCLUSIVE = "polylift.exclusive"  # the arguments that must overlap none of the others in CHECKED
CHECKED = "polylift.checked"
# Of a kernel and of its versions for the CPU.
STRATEGY = "polylift.strategy"
VARIANT_OF = "polylift.variant_of"  # only of a version
# Of any op with one integer result: the least and greatest value that it can have.
RANGE = "polylift.range"
# Of a function, a variable, or a module that holds only such: it is not device code.
HOST = "polylift.host"
# Of a conversion to an integer: its operand is a number that so many bits hold, and an int.
IN_RANGE = "polylift.in_range"
# Of a function of rescheduled loops: none of its pointer parameters overlaps another.
NO_ALIAS = "polylift.noalias"
# Of the address of a global.
READ_ONLY = "polylift.read_only"
# Of an alloca.
SHARED = "polylift.shared"


def name_of(op: Operation) -> str:
    return at.get_text(op, "sym_name")


def kernels(module: Operation) -> list[Operation]:
    return [function for function in functions(module) if KERNEL in function.attributes]


def globals_of(module: Operation) -> dict[str, Operation]:
    return {name_of(op): op for op in all_ops(body(module)) if type(op) is ops.Global}


def relocations(variable: Operation) -> list[tuple[int, str, int]]:
    """The pointers in a global's initial value: offset, symbol and addend."""
    found = variable.properties.get("relocations")
    result = []
    for entry in found.data if type(found) is ArrayAttr else ():
        offset, target, addend = entry.data
        assert type(offset) is IntegerAttr
        assert type(target) is StringAttr
        assert type(addend) is IntegerAttr
        result.append((offset.value.data, target.data, addend.value.data))
    return result


def reached_from(start: Operation) -> list[Operation]:
    """The function, and the functions and variables of its module that it may use."""
    items = {name_of(op): op for op in all_ops(body(parent(start)))}
    found = {start: None}
    pending = [start]
    for item in pending:
        names = [target for _, target, _ in relocations(item)]
        for op in walk(item):
            if type(op) is ops.CallIndirect:
                names += address_taken(parent(start))
            elif type(op) in (func.CallOp, ops.AddressOf):
                names.append(at.get_text(op, "callee") or at.get_text(op, "symbol"))
        for other in filter(None, map(items.get, names)):
            if other not in found:
                found[other] = None
                pending.append(other)
    return pending


def private_bytes(function: Operation) -> int:
    """Of the arrays that it declares for each thread."""
    return sum(
        ty.size_of(op.properties["elem_type"]) * (at.integer_value(op.operands[0]) or 1)
        for op in walk(function)
        if type(op) is llvm.AllocaOp
    )


def address_taken(module: Operation) -> list[str]:
    """The functions that a call through a pointer may reach."""
    named = {at.get_text(op, "symbol") for op in walk(module) if type(op) is ops.AddressOf}
    named.update(target for v in globals_of(module).values() for _, target, _ in relocations(v))
    return [name_of(f) for f in functions(module) if name_of(f) in named]


def is_device_call(op: Operation) -> bool:
    """Whether the op calls the user's own code, which may do anything."""
    if type(op) is not func.CallOp:
        return type(op) is ops.CallIndirect
    callee = at.get_text(op, "callee")
    return not callee.startswith(RUNTIME_PREFIX) and callee not in LIBRARY_CALLS


def declare_callees(module: Operation) -> list[Operation]:
    """Declares each function that is called and not defined, as MLIR text must."""
    known = {name_of(op) for op in all_ops(body(module))}
    added: list[Operation] = []
    for call in walk(module):
        if type(call) is func.CallOp and (name := at.get_text(call, "callee")) not in known:
            known.add(name)
            signature = FunctionType.from_lists(call.operand_types, call.result_types)
            added.append(func.FuncOp(name, signature, Region(), "private"))
    body(module).add_ops(added)
    return added
