"""Reads a shell line and its output: what ran, and how each part of it ended."""
