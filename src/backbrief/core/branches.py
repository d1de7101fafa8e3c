"""Tells a branch that names a piece of work from one that all work goes to."""

DEFAULT_BRANCHES = ("main", "master", "trunk", "develop")


def own_branch(branch: str | None) -> str | None:
    """Returns the branch, unless it is a default one or a detached head."""
    return None if branch in (*DEFAULT_BRANCHES, "HEAD") else branch or None
