"""Commands that report on many sessions."""
