"""`polylift doctor`: what was found on this machine, and how to install what was not."""

from __future__ import annotations

import platform

from polylift import __version__
from polylift.diagnostics import Error
from polylift.driver import probes
from polylift.driver.options import UsageError

HELP = """\
usage: polylift doctor

List the tools, targets and devices found, and the command that installs each missing one.
The exit status is 1 if something that every build needs is missing.
"""


def main(arguments: list[str]) -> int:
    if arguments:
        raise UsageError(f"'polylift doctor' takes no arguments, but got '{arguments[0]}'")
    print(f"polylift {__version__}, Python {platform.python_version()}, {platform.platform()}")
    found = [_show(name, probe, "MISSING") for name, probe in probes.REQUIRED.items()]
    for name, probe in probes.OPTIONAL.items():
        _show(name, probe, "absent")
    return 0 if all(found) else 1


def _show(name: str, probe: probes.Probe, failure: str) -> bool:
    try:
        state, text = "ok", probe()
    except Error as error:
        state, text = failure, str(error).removeprefix("polylift: error: ")
    print(f"{state:9}{name:21}" + text.replace("\n", "\n" + " " * 30))
    return state == "ok"
