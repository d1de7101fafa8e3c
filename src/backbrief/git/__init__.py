"""Reads git clones through libgit2, which runs no hook, filter or other program. Nothing here writes to one."""
