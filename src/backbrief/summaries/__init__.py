"""Chooses sessions to summarize, has a model write each summary, and stores it."""
