"""The `polylift` command: one module a subcommand, each with `HELP` and `main(arguments)`."""
