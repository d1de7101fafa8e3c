"""Every command by section: where it lives in this package, and its line in `--help`."""

COMMANDS: dict[str, dict[str, tuple[str, str]]] = {
    "Run": {
        # run
    },
    "Archive": {
        # archive
    },
    "Read": {
        # read
    },
    "Summarize": {
        # summarize
    },
}
