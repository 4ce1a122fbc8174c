"""Read --target and its long form, check that they name one GPU, and read its own options."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from polylift import gpu_target as known
from polylift.driver.options import Settings, UsageError
from polylift.gpu_target import GpuTarget, PtxOptions, Vendor

_TRIPLES: dict[Vendor, str] = {
    "nvidia": r"nvptx64(-(nvidia|unknown)?(-(cuda|unknown)?)?)?",
    "amd": r"amdgcn(-(amd)?-amdhsa)?",
    "spirv": r"spirv64(-unknown)*",
}
_MOST_REGISTERS = 255
_DEFAULT_CHIPS = {"nvidia": "sm_80", "spirv": "spirv64"}
# What messages call each, and the targets that write it.
GPU_OUTPUTS = {
    "ptx": ("PTX", "sm_NN"),
    "cubin": ("a cubin", "sm_NN"),
    "hsaco": ("a code object", "gfxNNN"),
    "spirv": ("SPIR-V", "spirv64"),
}


@dataclass
class TargetFlags:
    settings: Settings
    target: str = ""
    triple: str = ""
    chip: str = ""
    features: str = ""
    flushes: bool | None = None
    most_registers: int = 0

    def handlers(self) -> dict[str, Callable[[str], object]]:
        return {
            "--target": lambda value: setattr(self, "target", value),
            "--gpu-triple": lambda value: setattr(self, "triple", value),
            "--gpu-chip": lambda value: setattr(self, "chip", value),
            "--gpu-features": lambda value: setattr(self, "features", value),
            **dict.fromkeys(("-ftz", "--ftz"), self._flush),
            **dict.fromkeys(("-maxrregcount", "--maxrregcount"), self._limit_registers),
        }

    def _flush(self, value: str) -> None:
        if value not in ("true", "false"):
            raise UsageError(f"-ftz takes true or false, not '{value}'")
        self.flushes = value == "true"

    def _limit_registers(self, value: str) -> None:
        if not value.isdecimal() or len(value) > 9:
            raise UsageError(f"-maxrregcount takes a number, not '{value}'")
        self.most_registers = min(int(value), _MOST_REGISTERS)

    def finish(self, output: str | None) -> None:
        """`output` is what --emit or the suffix of -o asks for."""
        if _vendor_of(self.target):
            self.triple, self.target = self.triple or self.target, ""
        if self.target and self.chip and self.target != self.chip:
            raise UsageError(f"--gpu-chip={self.chip} contradicts --target={self.target}")
        # AMD's tools write features after the chip: gfx90a:xnack-.
        chip, *switches = (self.chip or self.target).split(":")
        vendor = _vendor_of(self.triple)
        if self.triple and not vendor:
            choices = ", ".join(known.TRIPLES.values())
            raise UsageError(f"unknown GPU triple '{self.triple}'; choose from {choices}")
        if vendor == "amd" and not chip:
            raise UsageError(f"{self.triple} needs a chip, such as --gpu-chip=gfx942")
        if vendor == "spirv" and chip == "generic":
            chip = ""
        chip = chip or _DEFAULT_CHIPS.get(vendor or "", "spirv64" if output == "spirv" else "cpu")
        if chip not in ("cpu", *known.CHIPS):
            raise UsageError(_unknown_chip(chip, "GPU chip" if self.chip else "target"))
        if vendor and (chip == "cpu" or GpuTarget(chip).vendor != vendor):
            raise UsageError(f"the triple {self.triple} does not go with {chip}")
        words = [word.strip() for word in self.features.split(",")]
        words = [*filter(None, words), *(word[-1:] + word[:-1] for word in switches)]
        self.settings.target, self.settings.gpu_features = chip, _checked(chip, words)
        if chip in known.NVIDIA_CHIPS:
            flushes = self.settings.fast_math if self.flushes is None else self.flushes
            self.settings.ptx = PtxOptions(flushes, self.most_registers)
        elif self.flushes and "-w" not in self.settings.language_flags:
            message = f"-ftz=true has no effect with --target={chip}: subnormal numbers are kept"
            print(f"polylift: warning: {message}", file=sys.stderr)


def check_output(settings: Settings, output: str) -> None:
    """Refuses what only another target can write."""
    gpu = settings.gpu
    if output in GPU_OUTPUTS and not (gpu and output in gpu.outputs):
        name, target = GPU_OUTPUTS[output]
        given = settings.target
        raise UsageError(f"{name} is the output of --target={target}, not of --target={given}")
    if gpu and output in ("llvm", "asm") and output not in gpu.outputs:
        raise UsageError("--target=spirv64 writes SPIR-V, or MLIR with --emit=mlir")


def _vendor_of(triple: str) -> Vendor | None:
    return next((v for v, pattern in _TRIPLES.items() if re.fullmatch(pattern, triple)), None)


def _near(word: str, choices: Iterable[str]) -> str:
    from difflib import get_close_matches

    return ", ".join(sorted(get_close_matches(word.lower(), list(choices), n=6, cutoff=0.6)))


def _unknown_chip(chip: str, what: str) -> str:
    if near := _near(chip.replace("compute", "sm"), ("cpu", *known.CHIPS)):
        return f"unknown {what} '{chip}'; did you mean one of {near}?"
    return f"unknown {what} '{chip}'; choose from cpu, spirv64, sm_NN (sm_90), gfxNNN (gfx942)"


def _checked(chip: str, words: list[str]) -> str:
    words = [word if word[:1] in ("+", "-") else f"+{word}" for word in words]
    allowed: list[str] = []
    if chip in known.NVIDIA_CHIPS:
        allowed = [f"+ptx{n}" for n in known.PTX_VERSIONS if n >= known.NVIDIA_CHIPS[chip]]
        words = [word for word in words if word != f"+{chip}"]
    elif chip in known.AMD_CHIPS:
        allowed = [sign + name for name in known.AMD_FEATURES for sign in "+-"]
        if GpuTarget(chip).generation < 10:
            allowed = [w for w in allowed if w not in ("+wavefrontsize32", "-wavefrontsize64")]
    for word in words:
        if word not in allowed:
            choices = f"choose from {', '.join(allowed)}" if allowed else "it takes none"
            raise UsageError(f"the feature '{word}' does not go with {chip}; {choices}")
    return ",".join(words)
