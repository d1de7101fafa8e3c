"""Talks to an archive over HTTP. Nothing here imports a server library."""
