"""Tokens, cost and outcomes over time, and comparisons of two groups of sessions."""
