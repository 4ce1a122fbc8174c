"""Lets the tests here import `executions`, which runs sources and models."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))
