"""Turn source names into distinct identifiers that isl can read back."""

from __future__ import annotations

import re
from collections.abc import Container

from polylift.ir.names import ISL_KEYWORDS


def fresh(wanted: str, taken: Container[str] = ()) -> str:
    stem = re.sub(r"\W|^(?=\d)", "_", wanted, flags=re.ASCII)
    if stem.lower() in ISL_KEYWORDS:
        stem += "_"
    name, count = stem, 0
    while name in taken:
        count += 1
        name = f"{stem}_{count}"
    return name
