"""Find one's way around structured IR, where every region is one block, and edit it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from xdsl.dialects import func, scf, ub
from xdsl.ir import Attribute, Block, Operation, OpResult, Region, SSAValue

from polylift.ir import shortcuts

shortcuts.install()

ValueMap = dict[SSAValue, SSAValue]
LOOPS = (scf.ForOp, scf.WhileOp)


def body(op: Operation, region: int = 0) -> Block:
    block = op.regions[region].first_block
    assert block is not None
    return block


def blocks(op: Operation) -> list[Block]:
    return [region.first_block for region in op.regions if region.first_block is not None]


def terminator(block: Block) -> Operation:
    assert block.last_op is not None
    return block.last_op


def statements(block: Block) -> list[Operation]:
    """The block's ops without its terminator, as a list that survives edits."""
    return all_ops(block)[:-1]


def all_ops(block: Block) -> list[Operation]:
    found = []
    op = block.first_op
    while op is not None:
        found.append(op)
        op = op._next_op
    return found


def walk(root: Operation) -> list[Operation]:
    """The op and all inside it, outermost first. Several times faster than xDSL's generator."""
    found = [root]
    _add_inner_ops(root, found)
    return found


def _add_inner_ops(outer: Operation, found: list[Operation]) -> None:
    for block in blocks(outer):
        op = block.first_op
        while op is not None:
            found.append(op)
            if op.regions:
                _add_inner_ops(op, found)
            op = op._next_op


def functions(module: Operation) -> list[Operation]:
    """The functions that have a body."""
    return [op for op in all_ops(body(module)) if type(op) is func.FuncOp and blocks(op)]


def parent(op: Operation) -> Operation:
    around = op.parent_op()
    assert around is not None
    return around


def function_of(op: Operation) -> Operation:
    while type(op) is not func.FuncOp:
        op = parent(op)
    return op


def producer(value: SSAValue) -> Operation | None:
    return value.op if type(value) is OpResult else None


def made_by(value: SSAValue, kind: type[Operation]) -> Operation | None:
    return value.op if type(value) is OpResult and type(value.op) is kind else None


def is_poison(value: SSAValue) -> bool:
    """Whether the value stands for one that is never read."""
    return type(value) is OpResult and type(value.op) is ub.PoisonOp


def definer(value: SSAValue) -> Operation:
    """The op that has the value as a result, or as an argument of one of its regions."""
    if type(value) is OpResult:
        return value.op
    owner = value.owner
    found = owner.parent_op() if isinstance(owner, Block) else owner
    assert found is not None
    return found


def contains(outer: Operation, op: Operation | None) -> bool:
    while op is not None and op is not outer:
        op = op.parent_op()
    return op is outer


def statement_of(block: Block | None, op: Operation | None) -> Operation | None:
    """The op of the block that is this one, or has it inside."""
    while op is not None and op.parent is not block:
        op = op.parent_op()
    return op


def precedes(op: Operation, later: Operation) -> bool:
    """Whether the op's results are visible at `later`."""
    around = statement_of(op.parent, later)
    return around is not None and op.is_before_in_block(around)


def blocks_around(inner: Iterable[Operation], root: Operation) -> set[Block]:
    """The blocks inside `root` that hold any of these ops, however deep."""
    found: set[Block] = set()
    for op in inner:
        while op is not root and op.parent is not None and op.parent not in found:
            found.add(op.parent)
            op = parent(op)
    return found


def defined_inside(value: SSAValue, outer: Operation) -> bool:
    owner = value.owner
    return contains(outer, owner.parent_op())


def users(value: SSAValue) -> list[Operation]:
    return [use.operation for use in value.uses]


def free_values(op: Operation) -> list[SSAValue]:
    """What the op, with all inside it, reads from outside."""
    if not op.regions:
        return list(op.operands)
    inside: set[SSAValue] = set()
    found: dict[SSAValue, None] = {}
    for inner in walk(op):
        found.update((v, None) for v in inner.operands if v not in inside)
        inside.update(inner.results)
        for block in blocks(inner):
            inside.update(block.args)
    return list(found)


def erase(op: Operation) -> None:
    op.detach()
    op.drop_all_references()


def replace(op: Operation, values: Iterable[SSAValue]) -> None:
    for old, new in zip(op.results, values, strict=True):
        redirect(old, new)
    erase(op)


def redirect(
    old: SSAValue, new: SSAValue, where: Callable[[Operation], bool] | None = None
) -> None:
    """Makes the users of `old` (those that `where` accepts) read `new`."""
    if old is not new:
        for use in tuple(old.uses):
            if where is None or where(use.operation):
                use.operation.operands[use.index] = new


def retype(value: SSAValue, t: Attribute) -> None:
    """In place: xDSL's own way makes a new value, and reorders its uses."""
    value._type = t


def move_before(moved: Iterable[Operation], anchor: Operation) -> None:
    block = anchor.parent
    assert block is not None
    for op in moved:
        op.detach()
        block.insert_op_before(op, anchor)


def inline_block(block: Block, anchor: Operation, arguments: Sequence[SSAValue]) -> list[SSAValue]:
    """Moves the block's statements before `anchor`, and returns what it yielded."""
    for old, new in zip(block.args, arguments, strict=True):
        redirect(old, new)
    move_before(statements(block), anchor)
    return list(terminator(block).operands)


def paired(olds: Iterable[SSAValue], news: Iterable[SSAValue]) -> ValueMap:
    return dict(zip(olds, news, strict=True))


def clone(op: Operation, mapping: ValueMap) -> Operation:
    """A deep copy that reads `mapping`'s values, and adds its own to it."""
    operands = [mapping.get(value, value) for value in op.operands]
    regions = []
    for block in blocks(op):
        copy = Block(arg_types=block.arg_types)
        _pair(block.args, copy.args, mapping)
        for inner in all_ops(block):
            copy.add_op(clone(inner, mapping))
        regions.append(Region(copy))
    result = type(op).create(
        operands=operands,
        result_types=[value.type for value in op.results],
        properties=op.properties,
        attributes=op.attributes,
        location=op.location,
        regions=regions,
    )
    _pair(op.results, result.results, mapping)
    return result


def _pair(old: Sequence[SSAValue], new: Sequence[SSAValue], mapping: ValueMap) -> None:
    for source, copy in zip(old, new, strict=True):
        mapping[source] = copy
        if source._name:
            copy.name_hint = source._name


def rebuild(op: Operation, operands: Sequence[SSAValue], like: Sequence[SSAValue]) -> Operation:
    """Puts before `op` a twin that takes over its regions and has results typed as `like`."""
    regions = [op.detach_region(region) for region in op.regions]
    twin = type(op).create(
        operands=operands,
        result_types=[value.type for value in like],
        properties=op.properties,
        attributes=op.attributes,
        location=op.location,
        regions=regions,
    )
    assert op.parent is not None
    op.parent.insert_op_before(twin, op)
    return twin


def drop_results(op: Operation, dropped: set[int], operands: Sequence[SSAValue]) -> Operation:
    """Replaces `op` by a twin with new operands and without the results at these positions."""
    kept = [value for i, value in enumerate(op.results) if i not in dropped]
    twin = rebuild(op, operands, kept)
    for old, new in zip(kept, twin.results, strict=True):
        old.replace_all_uses_with(new)
    erase(op)
    return twin


def drop_operands(op: Operation, dropped: set[int], skip: int = 0) -> None:
    op.operands = [value for i, value in enumerate(op.operands) if i - skip not in dropped]


def drop_arguments(block: Block, dropped: set[int], skip: int = 0) -> None:
    for i in sorted(dropped, reverse=True):
        block.erase_arg(block.args[i + skip], safe_erase=False)


def parallel_bounds(loop: Operation) -> tuple[list[SSAValue], list[SSAValue]]:
    """The lower and upper bounds of an `scf.parallel`; polylift's all step by one."""
    rank = len(body(loop).args)
    operands = list(loop.operands)
    return operands[:rank], operands[rank : 2 * rank]
