"""The edits that turn nvcc's dialect into clang's. Each rule answers one diagnostic.

A rule edits only text that it recognises, keeps the program's meaning, and adds no line.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from polylift.frontend.nvcc import spaces
from polylift.frontend.nvcc.edits import (
    Diagnostic,
    Edit,
    outer_punctuation,
    start_of_callee,
    start_of_name,
    start_of_qualified_name,
)

_UNROLL = re.compile(rb"(?m)^[ \t]*#[ \t]*pragma[ \t]+(?:no)?unroll\b(?:(?!//|/\*)[^\n])*")
_ZEROED_ARRAY = re.compile(
    rb"\b(?P<name>\w+)(?P<sizes>(?:\s*\[[^\[\];]*\])+)\s*"
    rb"(?P<zero>=?[ \t]*\{[ \t]*(?:0\.?0*[fFuUlL]*|false|NULL|nullptr)?[ \t]*\})\s*;"
)
_VARIABLE_ROWS = re.compile(
    r"(cannot initialize a variable|.*assigning to) [^']*'[^']*\(\*[^']*\[[^']*[A-Za-z_][^']*\]'"
    r".* '[^']*\(\*[^']*\]'"
)
_EXTERN_SHARED = re.compile(rb"(?P<extern>extern)\b[^;\[]*(;|\[((?P<one>\s*[01]\s*)\]|\s*[^\]\s]))")
_SPECIFIERS = re.compile(rb"(?:[\w\s*<>,]|::)*\Z")
_NEXT_DECLARATOR = re.compile(rb"[\s*]*\w+\s*[=,;\[]")
_BUILTIN_VALUE = re.compile(
    rb"(?:(?<!as_declared)\(|(?<!:):|[-=,?{*+/]|\breturn)\s*"
    rb"(threadIdx|blockIdx|blockDim|gridDim)(?=\s*[-,;):?}*+/])"
)
_BUILTIN_COPY = re.compile(rb"\bauto\b[^;=]*=\s*(threadIdx|blockIdx|blockDim|gridDim)(?=\s*;)")
_MISTYPED = re.compile(r"'(const )?__polylift_(\w+Idx|\w+Dim)\b|no setter defined for property")
_LITERAL_REAL = re.compile(
    rb"(?<!constexpr )\b(const)\s+(?:float|double)\s+\w+\s*=(?:[-+*/()\s.]|\d[\w.]*+)+;"
)
_NOT_CONSTANT = re.compile(
    r"invalid explicitly-specified argument|read of non-constexpr variable|an integer constant$"
)
_STORAGE = (
    b" __shared__ __attribute__((aligned(__alignof__(NAME__shape)),"
    b" aligned(__alignof__(*NAME__shape))))"
    b" __polylift::unconstructed<decltype(NAME__shape)> NAME__storage;"
    b" static auto &NAME = NAME__storage.value;"
)


def edits_for(diagnostics: Sequence[Diagnostic]) -> set[Edit]:
    for rules in (_RULES, spaces.LAST_RESORTS):
        if edits := {edit for rule in rules for found in diagnostics for edit in rule(found)}:
            return edits
    return set()


def _join_chevrons(found: Diagnostic) -> Iterator[Edit]:
    """`kernel << <grid, block >> > ()`, as editors format it, is a launch."""
    place = found.spelling()
    if found.message == "expected expression" and (last := place.match(rb"[<>]")):
        before = place.text[: place.offset].rstrip()
        if before.endswith(last[0] * 2) and not before.endswith(last[0] * 3):
            gap = place.text[len(before) : place.offset]
            yield Edit(place.file, len(before), last.end(), last[0] + gap)


def _name_braced_dimensions(found: Diagnostic) -> Iterator[Edit]:
    """In `<<<{2, 3}, {4, 5}>>>` the braces make a `dim3`."""
    place = found.spelling()
    if found.message == "expected expression" and place.match(rb"\{[^;]*>>>"):
        start = place.text.rfind(b"<<<", 0, place.offset)
        if start >= 0 and b";" not in place.text[start : place.offset]:
            yield place.insert(place.offset, b"dim3")


def _launch_from_device(found: Diagnostic) -> Iterator[Edit]:
    """In device code, `kernel<<<sizes>>>(x)` becomes `child_launch(sizes)(kernel, x)`."""
    place = found.spelling()
    refused = found.message.startswith("kernel launch from __device__")
    if refused and (match := place.match(rb"(?s)<<<(.*?)>>>([\s\\]*\()(?=(\s*\))?)")):
        start = start_of_name(place.text, place.offset)
        start = start_of_qualified_name(place.text, start)
        kernel = place.text[start : place.offset] + (b"" if match[3] else b", ")
        call = b"__polylift::child_launch(%s)%s%s" % (match[1], match[2], kernel)
        yield Edit(place.file, start, match.end(), call)


def _skip_shared_constructor(found: Diagnostic) -> Iterator[Edit]:
    """`__shared__ Vec tile[64];` becomes a reference to storage of that type, never constructed.

    The declaration stays, as a pointer, only to name the type.
    """
    if not found.message.startswith("initialization is not supported for __shared__"):
        return
    if match := re.compile(rb"(\w+)(?=\s*[\[,;])[^;={]*;").match(found.text, found.offset):
        yield Edit(found.file, *match.span(1), b"(*%s__shape)" % match[1])
        yield Edit(found.file, match.end(), match.end(), _STORAGE.replace(b"NAME", match[1]))


def _drop_device_from_shared(found: Diagnostic) -> Iterator[Edit]:
    """A local `__device__ __shared__` variable is just `__shared__`."""
    refused = found.message.endswith("are not allowed on non-static local variables")
    if refused and (match := found.match(rb"__device__\b")):
        follows = found.text[: found.offset].rstrip().endswith(b"__shared__")
        if follows or found.match(rb"__device__[\w\s]*\b__shared__"):
            yield Edit(found.file, *match.span(), b"")


def _define_extern_shared(found: Diagnostic) -> Iterator[Edit]:
    """An `extern __shared__` variable of known size is static shared memory.

    `a[1]` is written to be overrun into the dynamic memory that follows it, and so becomes `a[]`.
    """
    if re.fullmatch(r"__shared__ variable '\w+' cannot be 'extern'", found.message):
        start = found.text.rfind(b"extern", 0, found.offset + len("extern"))
        if start >= 0 and (match := _EXTERN_SHARED.match(found.text, start)):
            yield Edit(found.file, *match.span("one" if match["one"] else "extern"), b"")


def _drop_faulty_unroll(found: Diagnostic) -> Iterator[Edit]:
    """`#pragma unroll` is ignored if it is repeated, has a bad count, or precedes no loop."""
    stray = found.message.startswith("expected a for, while, or do-while loop to follow '#pragma")
    faulty = found.message.startswith(
        ("incompatible directives", "duplicate directives", "invalid value", "expected statement")
    )
    if not (stray and "unroll" in found.message) and not faulty:
        return
    before = [match for match in _UNROLL.finditer(found.text) if match.start() <= found.offset]
    if before and (stray or not found.text[before[-1].end() : found.offset].strip()):
        yield Edit(found.file, *before[-1].span(), b"")


def _step_void_pointer(found: Diagnostic) -> Iterator[Edit]:
    """Arithmetic on `void *` counts bytes. The operators of `byte_step` do it."""
    place = found.spelling()
    if re.match(r"arithmetic on (a pointer|pointers) to void", found.message):
        if match := place.match(rb"[-+]="):
            yield place.insert(match.end(), b" __polylift::byte_step() = ")
        elif place.match(rb"\+(?!\+)|-(?!-)"):
            yield place.insert(place.offset, b" + __polylift::byte_step() ")


def _order_pointer_and_null(found: Diagnostic) -> Iterator[Edit]:
    """`pointer > 0` compares with the null pointer."""
    place = found.spelling()
    refused = found.message.startswith("ordered comparison between pointer and zero")
    if refused and (match := place.match(rb"[<>]=?\s*(?=(0|NULL)\b)")):
        name = place.text[start_of_name(place.text, place.offset) : place.offset]
        is_function = "(*)(" in found.message and name.strip()
        yield place.insert(match.end(), b"(decltype(+%s))" % name if is_function else b"(void *)")


def _zero_variable_array(found: Diagnostic) -> Iterator[Edit]:
    """`int a[n] = {0};` is `int a[n];` and a memset."""
    if found.message != "variable-sized object may not be initialized":
        return
    for match in _ZEROED_ARRAY.finditer(found.text):
        if match.start() <= found.offset < match.end():
            name, element = match["name"], match["name"] + b"[0]" * match["sizes"].count(b"[")
            clear = (
                b'; static_assert(__is_trivial(__typeof__(%s)), "needs a constant size")' % element
            )
            clear += b"; __builtin_memset(%s, 0, sizeof %s)" % (name, name)
            yield Edit(found.file, *match.span("zero"), clear)


def _convert_to_variable_rows(found: Diagnostic) -> Iterator[Edit]:
    """`double (*rows)[n]` takes a `(double (*)[n])`, though for clang each is a type of its own."""
    if not _VARIABLE_ROWS.match(found.message):
        return
    if declared := found.match(rb"(\w+)\s*\)(?:\s*\[[^;=]*\])+\s*="):
        yield found.insert(declared.end(), b"(__typeof__(%s))" % declared[1])
    elif assigned := re.search(rb"[;{})]\s*(\w+)\s*=(?=[^;=]*\Z)", found.text[: found.offset]):
        yield found.insert(assigned.end(), b"(__typeof__(%s))" % assigned[1])


def _fold_array_size(found: Diagnostic) -> Iterator[Edit]:
    """A size that comes from a `const float` is a constant. Clang folds it in an enumerator."""
    if not found.message.startswith("cannot use variable-length arrays in"):
        return
    if not re.search(rb"\bconst\s+(float|double)\s+\w+\s*=", found.text):
        return
    for size in re.compile(rb"\[([^\[\];\n]+)\]|[^\s]").finditer(found.text, found.offset):
        if not size[1]:
            break
        folded = b"([] { enum { __polylift_size = %s }; return +__polylift_size; }())" % size[1]
        yield Edit(found.file, *size.span(1), folded)


def _make_reals_constant(found: Diagnostic) -> Iterator[Edit]:
    """A `const float` with a literal value may go into any constant, such as a template's."""
    if any(_NOT_CONSTANT.search(each.message) for each in (found, *found.notes)):
        for file, text in {each.file: each.text for each in (found, *found.notes)}.items():
            for match in _LITERAL_REAL.finditer(text):
                yield Edit(file, *match.span(1), b"constexpr")


def _drop_misplaced_hint(found: Diagnostic) -> Iterator[Edit]:
    """`__device__ [[nodiscard]] int f()` loses an attribute that only steers warnings."""
    refused = found.message == "an attribute list cannot appear here"
    if refused and (match := found.match(rb"\[\[(nodiscard|maybe_unused)\]\]")):
        yield Edit(found.file, *match.span(), b"")


def _escape_ptx_names(found: Diagnostic) -> Iterator[Edit]:
    """In an `asm` statement with operands, `%laneid` is `%%laneid`."""
    if not found.message.startswith("invalid % escape"):
        return
    place = [found, *found.noted("expanded from macro")][-1]
    start = place.text.rfind(b"\n", 0, place.offset) + 1
    if template := re.compile(rb'[^"]*(?:"(?:[^"\\]|\\.)*"[\s\\]*)+').match(place.text, start):
        for name in re.finditer(rb"%%|%[A-Za-z_](?!\d)", template[0]):
            if name[0] != b"%%":
                yield place.insert(start + name.start(), b"%")


def _assign_after_declaring(found: Diagnostic) -> Iterator[Edit]:
    """A `case` may jump past `int a = 1, b = 2;`. It becomes `int a, b; a = 1; b = 2;`."""
    if not found.message.startswith("cannot jump from"):
        return
    end = 0
    for name in sorted(found.noted("jump bypasses variable init"), key=lambda note: note.offset):
        if name.offset >= end and (edit := _split_declaration(name)):
            end = edit.end
            yield edit


def _split_declaration(first: Diagnostic) -> Edit | None:
    text, start, declarators = first.text, first.offset, []
    for at, mark in outer_punctuation(text, start):
        if mark == b";" or (mark == b"," and _NEXT_DECLARATOR.match(text, at + 1)):
            declarators.append(text[start:at].partition(b"="))
            start = at + 1
        if mark == b";":
            break
    else:
        return None
    line = text.rfind(b"\n", 0, first.offset) + 1
    written = _SPECIFIERS.search(text, line, first.offset)
    names = [re.fullmatch(rb"[\s*]*(\w+)\s*", name) for name, _, value in declarators if value]
    if not written or not written[0].strip() or not names or not all(names):
        return None  # a reference or an array, which cannot be assigned
    values = [value for _, _, value in declarators if value]
    specifiers = re.sub(rb"\bconst(expr)?\b(?![^*]*\*)", b"", written[0])
    deduced = b"__polylift::deduced<decltype(%s)> " % b" ".join(values[0].split())
    specifiers = re.sub(rb"(\bconst\s+)?\bauto\b[\s*]*", lambda _: deduced, specifiers)
    declaration = specifiers + b",".join(name for name, _, _ in declarators) + b";"
    assignments = (b" %s =%s;" % (n[1], v) for n, v in zip(names, values, strict=True) if n)
    return Edit(first.file, written.start(), start, declaration + b"".join(assignments))


def _truncate_pointer(found: Diagnostic) -> Iterator[Edit]:
    """`(int)pointer` gives the address's low bits."""
    if not found.message.startswith("cast from pointer to smaller type"):
        return
    place = found.spelling()
    if cast := place.match(rb"\([\w\s:]+\)"):
        yield place.insert(cast.end(), b"(__UINTPTR_TYPE__)")
    elif cast := place.match(rb"reinterpret_cast\s*<([\w\s:]+)>"):
        yield Edit(place.file, *cast.span(), b"(%s)(__UINTPTR_TYPE__)" % cast[1])


def _compare_with_null(found: Diagnostic) -> Iterator[Edit]:
    """`false` and the null character are null pointers."""
    place = found.spelling()
    refused = found.message.startswith("comparison between pointer and integer")
    if refused and (match := place.match(rb"[=!]=\s*(false\b|'\\0')")):
        yield Edit(place.file, *match.span(1), b"0")


def _negate_after_shifting(found: Diagnostic) -> Iterator[Edit]:
    """`-1 << n` is a constant."""
    for note in found.noted("left shift of negative value"):
        start = note.text.rfind(b"-", 0, note.offset)
        shift = re.compile(rb"-(\s*\d+\s*<<\s*\w+)(?=\s*[),;}])").match(note.text, start)
        if shift and shift.end() > note.offset:
            yield Edit(note.file, *shift.span(1), b"(%s)" % shift[1])


def _read_builtin_variable(found: Diagnostic) -> Iterator[Edit]:
    """`threadIdx` is a `uint3` and `blockDim` a `dim3`, where converting to one is not enough."""
    mistyped = any(_MISTYPED.search(each.message) for each in (found, *found.notes))
    if not mistyped and not re.search(r"is ambiguous|^no (matching|viable)", found.message):
        return
    start = max(found.text.rfind(mark, 0, found.offset) for mark in (b";", b"{")) + 1
    end = found.text.find(b";", found.offset) + 1
    uses = list(_BUILTIN_VALUE.finditer(found.text, start, end))
    uses += _BUILTIN_COPY.finditer(found.text) if mistyped else ()
    for use in uses:
        yield Edit(found.file, *use.span(1), b" __polylift::as_declared(%s)" % use[1])


def _name_infinity(found: Diagnostic) -> Iterator[Edit]:
    """`1.0f / 0.0f` is a constant."""
    for note in found.noted("division by zero"):
        if zero := note.match(rb"/\s*0*\.0*([fF]?)(?![\w.])"):
            yield Edit(note.file, *zero.span(), b"* __builtin_inf%s()" % zero[1].lower())


def _get_from_tuple(found: Diagnostic) -> Iterator[Edit]:
    """Thrust's tuples had a member `get` in CUDA 12. `t.get<0>()` is `get<0>(t)`."""
    refused = re.match(r"no member named 'get' in '.*(cuda::std|thrust)::.*tuple", found.message)
    if refused and (call := found.match(rb"(get\s*<[^;()\n]*>)\s*\(\s*\)")):
        before = re.sub(rb"\btemplate\s*\Z", b"", found.text[: found.offset]).rstrip()
        if before.endswith(b"."):
            start = start_of_callee(found.text, len(before))
            yield found.insert(start, b" ::cuda::std::%s(" % call[1])
            yield Edit(found.file, len(before) - 1, call.end(), b")")


def _give_main_a_type(found: Diagnostic) -> Iterator[Edit]:
    """`main() {}` returns an `int`."""
    if found.message.startswith("a type specifier is required") and found.match(rb"main\s*\("):
        yield found.insert(found.offset, b"int ")


_RULES = (
    *spaces.RULES,
    _assign_after_declaring,
    _truncate_pointer,
    _compare_with_null,
    _negate_after_shifting,
    _read_builtin_variable,
    _name_infinity,
    _get_from_tuple,
    _give_main_a_type,
    _escape_ptx_names,
    _join_chevrons,
    _name_braced_dimensions,
    _launch_from_device,
    _skip_shared_constructor,
    _drop_device_from_shared,
    _define_extern_shared,
    _drop_faulty_unroll,
    _step_void_pointer,
    _order_pointer_and_null,
    _zero_variable_array,
    _convert_to_variable_rows,
    _fold_array_size,
    _make_reals_constant,
    _drop_misplaced_hint,
)
