"""Brings transcripts into the ledger: by a scan, by `import` or on a hook."""
