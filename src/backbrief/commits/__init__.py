"""Commits, their links to sessions, and the answers about pull requests and lines."""
