"""Say which lines of LLVM IR only compute, load and store, and so can be part of a nest."""

from __future__ import annotations

import re

from polylift.frontend.llvm_parser import BINARY, CASTS
from polylift.frontend.nests.text import NAME, Listing, callee_of, is_debug_record

PURE = (BINARY | CASTS | {"fneg", "icmp", "fcmp", "select", "getelementptr", "freeze"}) - {
    "addrspacecast"
}
LIFETIME = "llvm.lifetime."
THREAD_LOCAL = "llvm.threadlocal.address"
TRANSFERS = ("llvm.memcpy.p0", "llvm.memset.p0")

_OPCODE = re.compile(rf"  (?:%{NAME} = )?(?:\w*tail )?(\w+)( volatile| atomic)?")
_OTHER_OPCODES = {"load", "store", "phi", "br", "switch", "extractvalue", "insertvalue"}
_OTHER_OPCODES |= {"extractelement", "insertelement", "shufflevector"}
# Only those that are imported with C's exact meaning, and have no effect but on errno.
_MATH = (
    "a?(sin|cos|tan)h?|atan2|exp(2|10|m1)?|log(2|10|1p|b)?|pow|sqrt|cbrt|hypot|erfc?|tgamma|fabs"
    "|floor|ceil|trunc|rint|nearbyint|round(even)?|copysign|fm(a|in|ax|od)|fdim|remainder|ldexp"
)
_INTRINSICS = (
    r"fmuladd|(min|max)(num|imum|imumnum)|[su](min|max|add\.sat|sub\.sat|cmp)|abs|ct(pop|lz|tz)"
    r"|bswap|bitreverse|fsh[lr]|is\.(fpclass|constant)|expect|assume|experimental\.noalias|lifetime"
    r"|threadlocal|mem(cpy|set)\.p0"
)
_BUILTIN = re.compile(rf"({_MATH})f?|llvm\.({_MATH}|{_INTRINSICS})(\..*)?")
_ODD = re.compile(r"(?<![%@\w.])(x86_fp80|fp128|half|bfloat|vscale|addrspace|blockaddress)\b")


def is_builtin(listing: Listing, line: str, callee: str) -> bool:
    if not _BUILTIN.fullmatch(callee) or callee in listing.bodies:
        return False
    groups = re.findall(r"\) (#\d+)", line)
    return not any({"nobuiltin", "strictfp"} & listing.attributes(group).keys() for group in groups)


def obstacle_in(listing: Listing, line: str) -> str:
    """What keeps the instruction out of a nest, if anything."""
    if is_debug_record(line):
        return ""
    found = _OPCODE.match(line)
    assert found
    opcode, callee = found[1], callee_of(line)
    if odd := _ODD.search(line):
        return f"it uses {'long double' if odd[1] == 'x86_fp80' else odd[1]}"
    if found[2] or opcode in ("atomicrmw", "cmpxchg", "fence") or _copies_volatile(line, callee):
        return f"this access is{found[2] or (' volatile' if callee else ' atomic')}"
    if callee is None:
        return "" if opcode in PURE or opcode in _OTHER_OPCODES else f"it holds '{opcode}'"
    if callee.startswith("llvm.experimental.constrained"):
        return "its floating point depends on the rounding mode, or may trap"
    if opcode == "call" and is_builtin(listing, line, callee):
        return ""
    defined = listing.bodies.get(callee)
    name = listing.debug.qualified_name(defined.debug) if defined else callee
    return f"the call of '{name}' may have effects" if name else "this call may have effects"


def _copies_volatile(line: str, callee: str | None) -> bool:
    return bool(callee and callee.startswith(TRANSFERS) and "i1 true)" in line)
