"""What the driver does to a relocatable ELF object (64-bit, little-endian)."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import NamedTuple

_SECTION = struct.Struct("<IIQQQQIIQQ")
_SYMBOL = struct.Struct("<IBBHQQ")
_TABLE_OFFSET, _SECTION_COUNT, _NAMES_INDEX = 0x28, 0x3C, 0x3E  # in the file's header
_SYMBOLS, _RELOCATIONS, _GROUP = 2, 4, 17  # types of section
_ALLOCATED, _IN_GROUP = 0x2, 0x200  # their flags
_COMDAT = 1
_MAGIC, _ARCHIVE, _MEMBER_HEADER = b"\x7fELF\x02\x01", b"!<arch>\n", 60


class _Section(NamedTuple):
    name: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


def objects(data: bytes) -> Iterator[bytes]:
    """A file's content if it is an object, or its members if it is an archive."""
    if data.startswith(_MAGIC):
        yield data
    start = len(_ARCHIVE) if data.startswith(_ARCHIVE) else len(data)
    while (size := data[start + 48 : start + 58].strip()).isdigit():
        start += _MEMBER_HEADER
        yield from objects(data[start : start + int(size)])
        start += int(size) + int(size) % 2


def undefined_symbols(data: bytes) -> set[str]:
    return {name for name, section in _symbols(data) if name and not section}


def defined_symbols(data: bytes) -> set[str]:
    return {name for name, section in _symbols(data) if name and section}


def as_one_group(data: bytes, signature: str) -> bytes:
    """The object as a COMDAT group, named by one of its symbols. A link keeps the first copy."""
    sections = _sections(data)
    names = sections[struct.unpack_from("<H", data, _NAMES_INDEX)[0]]
    # Linkers drop the unwinding records of discarded code themselves.
    members = [
        index
        for index, each in enumerate(sections)
        if each.flags & _ALLOCATED and _string(data, names.offset + each.name) != ".eh_frame"
    ]
    members += [i for i, s in enumerate(sections) if s.type == _RELOCATIONS and s.info in members]
    for index in members:
        sections[index] = sections[index]._replace(flags=sections[index].flags | _IN_GROUP)
    table = next(index for index, each in enumerate(sections) if each.type == _SYMBOLS)
    symbol = [name for name, _ in _symbols(data)].index(signature)

    result = bytearray(data)

    def append(content: bytes) -> int:
        result.extend(bytes(-len(result) % 8) + content)
        return len(result) - len(content)

    text = data[names.offset : names.offset + names.size] + b".group\0"
    sections[sections.index(names)] = names._replace(offset=append(text), size=len(text))
    words = struct.pack(f"<{len(members) + 1}I", _COMDAT, *members)
    sections.append(
        _Section(names.size, _GROUP, 0, 0, append(words), len(words), table, symbol, 4, 4)
    )
    start = append(b"".join(_SECTION.pack(*each) for each in sections))
    struct.pack_into("<Q", result, _TABLE_OFFSET, start)
    struct.pack_into("<H", result, _SECTION_COUNT, len(sections))
    return bytes(result)


def _sections(data: bytes) -> list[_Section]:
    (start,) = struct.unpack_from("<Q", data, _TABLE_OFFSET)
    (count,) = struct.unpack_from("<H", data, _SECTION_COUNT)
    # A count that does not fit the header is the size of the first section.
    count = count or _Section(*_SECTION.unpack_from(data, start)).size
    table = data[start : start + count * _SECTION.size]
    return [_Section(*fields) for fields in _SECTION.iter_unpack(table)]


def _symbols(data: bytes) -> Iterator[tuple[str, int]]:
    """Each symbol's name and section."""
    sections = _sections(data)
    for table in (each for each in sections if each.type == _SYMBOLS):
        entries = data[table.offset : table.offset + table.size]
        for name, _, _, section, _, _ in _SYMBOL.iter_unpack(entries):
            yield _string(data, sections[table.link].offset + name), section


def _string(data: bytes, start: int) -> str:
    return data[start : data.index(0, start)].decode("latin-1")
