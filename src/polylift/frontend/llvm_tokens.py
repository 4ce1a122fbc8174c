"""Split a line of LLVM IR into tokens, and step through them."""

from __future__ import annotations

import os
import re

from polylift.diagnostics import InternalError

_TOKEN = re.compile(r'[%@!$c]?"[^"]*"|[%@!#$]?[-\w.$+]+|;.*|\S')
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|\\)")
_CLOSING = {"(": ")", "[": "]", "{": "}"}


def string_bytes(token: str) -> bytes:
    """The bytes between a token's quotes."""
    quoted = token[token.index('"') + 1 : -1].encode()
    return _ESCAPE.sub(lambda m: b"\\" if m[1] == b"\\" else bytes([int(m[1], 16)]), quoted)


def bare(token: str) -> str:
    """A name without its sigil and quotes."""
    if token.endswith('"'):
        return os.fsdecode(string_bytes(token))
    return token[1:] if token[0] in "%@" else token


class Tokens:
    def __init__(self, line: str) -> None:
        self._line = line
        self._tokens: list[str] = _TOKEN.findall(line)
        if self._tokens and self._tokens[-1][0] == ";":
            self._tokens.pop()
        self._tokens += ["", ""]
        self._position = 0

    def peek(self, ahead: int = 0) -> str:
        """The next token, or an empty string at the end."""
        return self._tokens[self._position + ahead]

    def take(self) -> str:
        token = self._tokens[self._position]
        if not token:
            raise self.fault("more")
        self._position += 1
        return token

    def accept(self, token: str) -> bool:
        if self._tokens[self._position] != token:
            return False
        self._position += 1
        return True

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.fault(f"'{token}'")

    def group(self) -> list[str]:
        """Takes a bracketed group, and returns the tokens inside it."""
        start = self._position
        pending = [_CLOSING[self.take()]]
        while pending:
            token = self.take()
            if token in _CLOSING:
                pending.append(_CLOSING[token])
            elif token == pending[-1]:
                pending.pop()
        return self._tokens[start + 1 : self._position - 1]

    def fault(self, wanted: str) -> InternalError:
        return InternalError(f"expected {wanted} at '{self.peek()}' in LLVM IR: {self._line[:300]}")
