"""The edits that give `__host__` and `__device__` the meaning that they have for nvcc."""

from __future__ import annotations

import re
from collections.abc import Iterator

from polylift.frontend.nvcc.edits import (
    Diagnostic,
    Edit,
    end_of_brackets,
    start_of_callee,
    start_of_qualified_name,
)

_SPACES = r"(__host__ __device__|__host__|__device__) function"
_REDECLARED = re.compile(
    rf".*new declaration is {_SPACES}, old declaration is {_SPACES}"
    rf"|{_SPACES} '.*' cannot overload {_SPACES}"
)
_QUALIFIER = re.compile(rb"\b__(?:host|device)__\b")
_HOST_DEVICE = re.compile(rb"\b(?:__host__\s+__device__|__device__\s+__host__)\b")
# The first word of a line that may start a function, for qualifiers that a macro writes.
_SPECIFIER = re.compile(
    rb"(?m)^[ \t]*(?!(?:template|else|return|do|case|namespace|extern|struct|class|union)\b)"
    rb"[A-Za-z_]\w*(?=\s+[\w~][^;(){}=]*(?:operator[^;(){}]*)?\()"
)
_OTHER_SIDE = re.compile(
    rf"reference to __(host|device)__ function '(?P<name>\w+)[^']*' in {_SPACES}"
)
# One more than the device's own overloads of the C library have, so that this one is preferred.
_PREFERRED = b'__attribute__((enable_if(true, ""), enable_if(true, "")))'


def _merge_execution_spaces(new: Diagnostic) -> Iterator[Edit]:
    """Declarations of a function share their qualifiers, where clang would see two functions.

    One without a qualifier follows the earlier one. Any other mix is for both host and device.
    A program's own version of a C library function becomes an overload that hides it.
    """
    match = _REDECLARED.match(new.message)
    if not match:
        return
    new_spaces, old_spaces = filter(None, match.groups())
    merged = old_spaces if new_spaces == "__host__" else "__host__ __device__"
    old = next(iter(new.noted("previous declaration is here")), None)
    if old and not old.in_system_header:
        for place, spaces in ((new, new_spaces), (old, old_spaces)):
            if spaces != merged:
                yield _qualify(place, merged.encode())
    elif "cannot overload" in new.message:
        yield _qualify(new, _PREFERRED)


def _inherit_template_spaces(found: Diagnostic) -> Iterator[Edit]:
    """A specialisation or explicit instantiation has its template's qualifiers.

    If a macro hides those, `__device__` is tried, and in the next round `__host__` too.
    """
    if found.message.startswith(("explicit instantiation of", "no function template matches")):
        for primary in found.noted("candidate template ignored: target attributes do not")[:1]:
            written = _qualifiers(found)
            guess = {b"__host__" if b"__device__" in written else b"__device__"}
            if missing := (_qualifiers(primary) or guess) - written:
                yield _qualify(found, b" ".join(sorted(missing)))


def _share_defaulted_member(found: Diagnostic) -> Iterator[Edit]:
    """Qualifiers do not restrict a member that is `= default`."""
    if re.match(r"reference to __(device|host)__ function|no matching constructor", found.message):
        for note in found.notes:
            one_sided = len(_qualifiers(note)) < 2  # a macro may hide one
            if one_sided and note.match(rb"[^;{}]*\)[\w\s]*=\s*default\s*;"):
                yield _qualify(note, b"__host__ __device__")


def _emit_only_if_called(found: Diagnostic) -> Iterator[Edit]:
    """A `__host__ __device__` function may call one side's functions if only that side runs it.

    Clang objects only to functions that it emits, and emits an inline one only if it is called.
    """
    one_sided = re.fullmatch(r"reference to .* in __host__ __device__ function", found.message)
    if one_sided and not found.noted("called by"):
        for pattern in (_HOST_DEVICE, _SPECIFIER):
            for match in reversed(list(pattern.finditer(found.text, 0, found.offset))):
                head, opens, body = found.text[match.end() : found.offset].partition(b"{")
                if b";" not in head and end_of_brackets(body, 0) is None:
                    if not opens and pattern is _SPECIFIER:
                        continue  # a declaration in the body
                    if not head.startswith(b" inline"):
                        yield found.insert(match.end(), b" inline ")
                    return


def _fail_call_to_other_side(found: Diagnostic) -> Iterator[Edit]:
    """If both sides run such a function, nvcc only warns, since the call may never be reached."""
    match = _OTHER_SIDE.fullmatch(found.message)
    if not match or match[3] != "__host__ __device__":
        return
    call = match["name"].encode() + rb"\s*(<[^;(){}]*>\s*)?\("
    for place in (found, *found.noted("expanded from macro")):
        if (opening := place.match(call)) and (end := end_of_brackets(place.text, opening.end())):
            start = start_of_callee(place.text, place.offset)
            yield place.insert(start, b" __polylift::call_to_other_side<decltype(")
            yield place.insert(end, b")>()")
            return


def _null_device_address(found: Diagnostic) -> Iterator[Edit]:
    """Host code may take the address of a device function, though nothing can call it."""
    match = _OTHER_SIDE.fullmatch(found.message)
    if not match or match[3] != "__host__":
        return
    if name := found.match(match["name"].encode() + rb"(?=\s*[,;)}])"):
        start = start_of_qualified_name(found.text, found.offset)
        written = found.text[start : name.end()]
        before = found.text[:start].rstrip()
        start = len(before) - 1 if before.endswith(b"&") else start
        yield Edit(found.file, start, name.end(), b"((decltype(&%s))0)" % written)


def _drop_space_of_parameter(found: Diagnostic) -> Iterator[Edit]:
    """`__device__` and `__constant__` mean nothing on a parameter."""
    refused = found.message.endswith("are not allowed on non-static local variables")
    if refused and (match := found.match(rb"__(device|constant)__\b(?=[^;{}()]*\))")):
        yield Edit(found.file, *match.span(), b"")


RULES = (
    _merge_execution_spaces,
    _inherit_template_spaces,
    _share_defaulted_member,
    _emit_only_if_called,
    _drop_space_of_parameter,
)
# These remove code, so they wait until the others have put every function on its side.
LAST_RESORTS = (_fail_call_to_other_side, _null_device_address)


def _qualifiers(name: Diagnostic) -> set[bytes]:
    """Those written in the declaration of the function whose name is at this place."""
    start = max(name.text.rfind(end, 0, name.offset) for end in (b";", b"{", b"}"))
    code = re.sub(rb"(?s)//[^\n]*|/\*.*?\*/", b"", name.text[start + 1 : name.offset])
    return set(_QUALIFIER.findall(code))


def _qualify(name: Diagnostic, spaces: bytes) -> Edit:
    return name.insert(start_of_qualified_name(name.text, name.offset), b" %s " % spaces)
