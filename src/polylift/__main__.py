"""`python -m polylift` is the `polylift` command."""

from polylift.cli.main import main

main()
