"""Matches commits with the sessions that made them or wrote their lines."""
