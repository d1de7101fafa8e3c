"""The rules by which `core.redact` finds secrets."""
