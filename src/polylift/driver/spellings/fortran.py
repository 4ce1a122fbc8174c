"""The options of nvfortran, flang and gfortran that concern Fortran, and what each means here."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterable

from polylift.diagnostics import CompileError
from polylift.driver.options import Options

# What flang is given in place of each.
_TRANSLATED = {
    **dict.fromkeys(("-r8", "-Mr8"), ("-fdefault-real-8", "-fdefault-double-8")),
    **dict.fromkeys(("-i8", "-Mi8"), ("-fdefault-integer-8",)),
    **dict.fromkeys(("-Mfree", "-Mfreeform", "-Mnofixed"), ("-ffree-form",)),
    **dict.fromkeys(("-Mfixed", "-Mnofree", "-Mnofreeform"), ("-ffixed-form",)),
    **dict.fromkeys(("-byteswapio", "-Mbyteswapio"), ("-fconvert=swap",)),
    **dict.fromkeys(("-Mpreprocess", "-Mcpp"), ("-cpp",)),
    **dict.fromkeys(("-Mstack_arrays", "-stack-arrays"), ("-fstack-arrays",)),
    "-Mnostack_arrays": ("-fno-stack-arrays",),
    "-Mextend": ("-ffixed-line-length=132",),
    "-Mnobackslash": ("-fbackslash",),
    "-Mdclchk": ("-fimplicit-none",),
    "-Msave": ("-fno-automatic",),
    "-Mdlines": ("-fd-lines-as-code",),
    "-Mallocatable=95": ("-fno-realloc-lhs",),
}
_FLANG = (
    r"-(no)?cpp|-f(fixed|free)-form|-fdefault-(real|double|integer)-[48]|-fconvert=.*|-fbackslash"
    r"|-f(no-)?(stack-arrays|realloc-lhs)|-fimplicit-none|-fno-automatic|-f(no-)?underscoring"
    r"|-fd-lines-as-(code|comments)"
)
# Reports, checks and tuning that are nvfortran's own, and what it does by default.
_IGNORED = (
    r"-M[a-z].*|-K(no)?(ieee|trap=.*|PIC|pic)|-gopt|-[ri]4|-(c\+\+|fortran|pgf90)libs|-(no)?traceback"
    r"|-tp=.*|-cudalib(=.*)?|-static-nvidia|-Bstatic_pgi|-no(acc|mp|cuda)|-C|-ffree-line-length-.*"
    r"|-f(no-)?(bounds-check|backtrace|recursive|range-check)|-fcheck=.*|-ffpe-trap=.*"
)
_STANDARD = re.compile(r"f(95|20\d\d)|legacy|gnu")


class FortranFlags:
    """`read` takes the options that these stand for."""

    def __init__(self, options: Options, read: Callable[[Iterable[str]], None]) -> None:
        self._options, self._settings, self._read = options, options.settings, read

    def handlers(self) -> dict[str, Callable[[str], object]]:
        return {
            **dict.fromkeys(("-module", "-module-dir", "-J"), self._module_folder),
            **dict.fromkeys(("-gpu", "-ta"), self._gpu),
            "-tp": lambda _: None,
        }

    def switch(self, flag: str) -> bool:
        """False if it is no such flag."""
        name, _, value = flag.partition("=")
        if name in ("-cuda", "-Mcuda"):
            self._settings.cuda_fortran = True
            self._gpu(value)
        elif flag in _TRANSLATED or re.fullmatch(_FLANG, flag):
            self._settings.fortran_flags += _TRANSLATED.get(flag, [flag])
        elif length := re.fullmatch(r"-ffixed-line-length[-=](\w+)", flag):
            self._settings.fortran_flags.append(f"-ffixed-line-length={length[1]}")
        elif name in ("-fast", "-fastsse", "-mp", "-Mnofma"):
            self._read([{"-mp": "-fopenmp", "-Mnofma": "-fmad=false"}.get(name, "-O3")])
        elif name in ("-acc", "-stdpar"):
            what = "OpenACC directives are ignored" if name == "-acc" else "do concurrent is serial"
            print(f"polylift: warning: {name} is not supported: {what}", file=sys.stderr)
        else:
            return re.fullmatch(_IGNORED, flag) is not None
        return True

    def is_standard(self, value: str) -> bool:
        """Of -std=. Flang takes every version of Fortran at once."""
        return _STANDARD.fullmatch(value) is not None

    def _module_folder(self, folder: str) -> None:
        self._options.module_folder = folder
        self._settings.header_folders.append(("-I", folder))

    def _gpu(self, values: str) -> None:
        for value in values.replace("tesla:", "").split(","):
            if value in ("managed", "unified") or value.startswith(("mem:managed", "mem:unified")):
                self._settings.managed_allocatables = True
            elif value in ("fastmath", "nofma"):
                self._read(["--use_fast_math" if value == "fastmath" else "-fmad=false"])
            elif value == "emu":
                raise CompileError.at(None, "-Mcuda=emu is not supported", "leave it out")
