"""The transcript inside an eval case: a list of parts, which people write by hand or export from the ledger."""

# What a part and a ledger entry hold under the same name.
LEDGER_FIELDS = ("call_id", "action", "paths", "edits", "subagent", "derived", "interjection")
