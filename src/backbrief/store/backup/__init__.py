"""Backups: the file, what goes into it, and the way back."""
