"""The ops that can be read in custom syntax. `syntax.py` says what a format means."""

from __future__ import annotations

from polylift.ir.parsing.tensor_formats import TENSOR_FORMATS, TENSOR_TERMINATORS
from polylift.ir.upstream_names import GPU_VALUES

_ARITHMETIC = """addi subi muli divsi divui remsi remui floordivsi ceildivsi ceildivui andi ori xori
    shli shrsi shrui minsi minui maxsi maxui addf subf mulf divf remf negf maximumf minimumf
    maxnumf minnumf"""
_CASTS = """extsi extui trunci extf truncf sitofp uitofp fptosi fptoui bitcast index_cast
    index_castui"""
_MATH = """absf absi acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh ctlz ctpop
    cttz erf erfc exp exp2 expm1 floor fma log log10 log1p log2 powf round roundeven rsqrt sin sinh
    sqrt tan tanh trunc"""
_CAST = "$one $flags : $of=0 to $result"
_ALLOCATE = "$within=() $within=[] $sized : $result"
_ENDINGS = "scf.yield affine.yield func.return gpu.return llvm.return scf.reduce.return"

FORMATS: dict[str, str] = {
    **{f"arith.{name}": "$many $flags : $same" for name in _ARITHMETIC.split()},
    **{f"math.{name}": "$many $flags : $same" for name in _MATH.split()},
    **{f"math.is{name}": "$one $flags : $tested" for name in ("nan", "inf", "finite")},
    **{f"arith.{name}": _CAST for name in _CASTS.split()},
    **dict.fromkeys(("llvm.ptrtoint", "llvm.inttoptr", "llvm.bitcast", "vector.broadcast"), _CAST),
    **dict.fromkeys(("memref.cast", "memref.memory_space_cast", "llvm.addrspacecast"), _CAST),
    "builtin.unrealized_conversion_cast": _CAST,
    "func.constant": "$attrs $attribute=value : $result",
    "llvm.mlir.constant": "( $attribute=value ) : $result",
    "llvm.mlir.global": "$llvm_global",
    "llvm.insertvalue": "$one , $one $inserted : $of=0 $like=0",
    "llvm.call_intrinsic": "$word=intrin $within=() : $signature",
    **dict.fromkeys(("arith.cmpi", "arith.cmpf"), "$enum=predicate , $many $flags : $tested"),
    **dict.fromkeys(("ub.poison", "llvm.intr.stepvector", "llvm.mlir.zero"), ": $result"),
    **dict.fromkeys(("llvm.mlir.undef", "llvm.mlir.poison"), ": $result"),
    **dict.fromkeys(_ENDINGS.split(), "$typed"),
    "math.fpowi": "$many $flags : $of=0 , $of=1 $like=0",
    "arith.constant": "$attrs $constant",
    "arith.select": "$many : $chosen",
    **dict.fromkeys(("builtin.module", "gpu.module"), "$symbol $keyword_attrs $region"),
    **dict.fromkeys(("func.func", "gpu.func", "llvm.func"), "$function"),
    **dict.fromkeys(("func.call", "llvm.call"), "$callee"),
    "scf.for": "$flag=unsigned=unsignedCmp $counter $one to $one step $one $carried $counter_type"
    " $region",
    "scf.if": "$one $arrow $region $otherwise",
    "scf.while": "$assignments : $signature $region do $region $keyword_attrs",
    "scf.condition": "( $one ) $typed",
    "scf.parallel": "$counters $within=() to $within=() step $within=() $initial $sized $region",
    "scf.reduce": "$reducers",
    "scf.execute_region": "$arrow $flag=no_inline $region",
    **dict.fromkeys(("affine.apply", "affine.min", "affine.max"), "$applied=map $index"),
    "affine.for": "$counter $bound=lowerBoundMap to $bound=upperBoundMap $step $carried $sized"
    " $region",
    "affine.if": "$applied=condition $arrow $region $otherwise",
    "affine.parallel": "$counters $bounds=lower=max to $bounds=upper=min $steps $arrow $region",
    "affine.load": "$one $subscripts : $of=0 $element",
    "affine.store": "$one , $one $subscripts : $of=1",
    **dict.fromkeys(("memref.alloc", "memref.alloca"), _ALLOCATE),
    "memref.dealloc": "$one : $of=0",
    "memref.load": "$one $within=[] : $of=0 $element",
    "memref.store": "$one , $one $within=[] : $of=1",
    "memref.copy": "$one , $one : $of=0 to $of=1",
    "memref.dim": "$attrs $one , $one : $of=0 $index",
    "memref.atomic_rmw": "$enum=kind $one , $one $within=[] : ( $of=0 , $of=1 ) -> $result",
    "memref.reinterpret_cast": "$one to offset : $mixed=static_offsets , sizes :"
    " $mixed=static_sizes , strides : $mixed=static_strides $sized : $of=0 to $result",
    "memref.subview": "$one $mixed=static_offsets $mixed=static_sizes $mixed=static_strides $sized"
    " : $of=0 to $result",
    "memref.view": "$one $within=[] $within=[] : $of=0 to $result",
    "memref.extract_aligned_pointer_as_index": "$one : $of=0 -> $result",
    "memref.global": "$array_global",
    "memref.get_global": "$attribute=name : $result",
    **dict.fromkeys(GPU_VALUES, "$word=dimension $index"),
    **dict.fromkeys(("gpu.barrier", "llvm.intr.trap"), ""),
    "gpu.lane_id": "$index",
    "gpu.dynamic_shared_memory": ": $result",
    "llvm.getelementptr": "$promises $one $mixed=rawConstantIndices : $signature ,"
    " $attribute=elem_type",
    "llvm.alloca": "$promises $one x $attribute=elem_type : $signature",
    "llvm.load": "$flag=volatile=volatile_ $one $atomic : $of=0 -> $result",
    "llvm.store": "$flag=volatile=volatile_ $one , $one $atomic : $of=0 , $of=1",
    "llvm.atomicrmw": "$flag=volatile=volatile_ $enum=bin_op $one , $one $scope $enum=ordering :"
    " $of=0 , $of=1 $like=1",
    "llvm.cmpxchg": "$flag=weak $flag=volatile=volatile_ $many $scope $enum=success_ordering"
    " $enum=failure_ordering : $of=0 , $of=1 $exchanged",
    "llvm.extractvalue": "$one $member : $of=0",
    "llvm.fence": "$scope $enum=ordering",
    "llvm.mlir.addressof": "$attribute=global_name : $result",
    "llvm.extractelement": "$one [ $one : $of=1 ] : $of=0 $element",
    "llvm.shufflevector": "$one , $one $shuffled : $of=0",
    **TENSOR_FORMATS,
}
SHORT_NAMES = {"module": "builtin.module", "return": "func.return", "call": "func.call"}
SHORT_NAMES |= {"constant": "func.constant", "bufferization.to_memref": "bufferization.to_buffer"}

# The op that ends each region.
TERMINATORS: dict[str, tuple[str, ...]] = {
    "func.func": ("func.return",),
    "gpu.func": ("gpu.return",),
    "scf.for": ("scf.yield",),
    "scf.if": ("scf.yield", "scf.yield"),
    "scf.while": ("scf.condition", "scf.yield"),
    "scf.parallel": ("scf.reduce",),
    "scf.execute_region": ("scf.yield",),
    "affine.for": ("affine.yield",),
    "affine.if": ("affine.yield", "affine.yield"),
    "affine.parallel": ("affine.yield",),
    "polygeist.gpu_wrapper": ("polygeist.polygeist_yield",),
    **TENSOR_TERMINATORS,
}
# Custom syntax prints these among the attributes.
PROPERTIES = frozenset({"alignment", "addr_space", "known_block_size", "known_grid_size"})
