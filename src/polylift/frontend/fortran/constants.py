"""Declare the CUDA headers' constants and records in Fortran, so that neither is written twice."""

from __future__ import annotations

import re

from polylift.frontend.clang import INCLUDE_FOLDER

_RECORDS = ("cudaDeviceProp", "cudaFuncAttributes")
_CUDA_HEADERS = ("driver_types.h", "polylift/device_properties.h", "polylift/error_codes.h")
_TYPES = {"int": "integer(4)", "unsigned": "integer(4)", "size_t": "integer(8)"}


def includes() -> dict[str, str]:
    """The files that the modules' sources include, by name."""
    return {
        "constants.inc": _constants(_headers(*_CUDA_HEADERS)),
        "structures.inc": _records(),
        "cublas.inc": _constants(_headers("cublas_api.h")),
        "cufft.inc": _constants(_headers("cufft.h")),
        "curand.inc": _constants(_headers("curand.h")),
    }


def _constants(text: str) -> str:
    pairs = re.findall(r"POLYLIFT_ERROR\((cuda\w+), (\d+)", text)
    pairs += re.findall(r"(?m)^#define (cuda\w+|CUFFT\w+) \(?(0x\w+|-?\d+)\)?$", text)
    values = {name: int(value, 0) for name, value in pairs}
    for body in re.findall(r"enum \w* ?\{([^#}(]*)\}", text):
        value = -1
        for name, given in re.findall(r"(\w+)(?: = (-?\w+))?", body):
            value = values[given] if given in values else int(given, 0) if given else value + 1
            values[name] = value
    return "".join(f"integer(4), parameter :: {name} = {value}\n" for name, value in values.items())


def _records() -> str:
    """Flang lays these out as C does. An array of `char` becomes one string."""
    lines = []
    text = _headers(*_CUDA_HEADERS).replace("cudaUUID_t uuid;", "char uuid[16];")
    for record in _RECORDS:
        (body,) = re.findall(rf"struct {record} \{{(.*?)\}}", text, re.DOTALL)
        lines.append(f"type {record}")
        for kind, names in re.findall(r"(\w+) ([^;]+);", body):
            spelled = "character" if kind == "char" else _TYPES[kind]
            sized = re.sub(r"\[(\d+)\]", r"*\1" if kind == "char" else r"(\1)", names)
            lines.append(f"{spelled} :: {sized}")
        lines.append("end type\n")
    return "\n".join(lines)


def _headers(*names: str) -> str:
    text = "".join((INCLUDE_FOLDER / name).read_text() for name in names)
    return re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)
