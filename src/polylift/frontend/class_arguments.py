"""Let a device function use the argument that its caller constructed, as C++ requires.

    call @f(ptr byval(%class.T) %temporary)     ->    call @f(ptr %temporary)

Clang's ABI for NVIDIA copies the bytes of every class that is passed by value. The caller then
destroys an object that the callee never changed: what was moved out is freed twice, and a pointer
into the object leads outside it. From C++ and from flang each such argument is a temporary already,
so none needs the copy. Only kernels keep theirs.
LLVM's Python binding cannot remove an attribute, so this edits the lines that have it.
"""

from __future__ import annotations

import re

_TRIPLE = 'target triple = "nvptx64'
_USER = re.compile(r"(?m)^(?:  |(?:define|declare) (?![^@\n]*\bptx_kernel )).* byval\(.*")
_COPY = re.compile(r' byval\((?:"[^"]*"|[^")])*\)')


def passed_in_place(ir_text: str) -> str:
    if _TRIPLE not in ir_text or " byval(" not in ir_text:
        return ir_text
    return _USER.sub(lambda line: _COPY.sub("", line[0]), ir_text)
