"""Make the modules beside the tests importable, as they are for the scripts in this folder."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))
