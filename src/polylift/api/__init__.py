"""What lies behind the names that `polylift` exports. Import them from there."""

from polylift.api.function import Function
from polylift.api.images import Image, Sampler
from polylift.api.kernel import Kernel
from polylift.api.local_memory import LocalMemory
from polylift.api.model import scop
from polylift.api.module import Module, compile

__all__ = ["Function", "Image", "Kernel", "LocalMemory", "Module", "Sampler", "compile", "scop"]
