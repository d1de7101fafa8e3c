"""Names a folder's project to an archive, which may be on a machine that cannot see the folder."""

from backbrief.harnesses.repository import find_repository, rule_names
from backbrief.schemas.errors import NotFoundError
from backbrief.settings import Config


def project_at(folder: str, config: Config) -> dict[str, str | None]:
    """Names the folder's project as arguments of `context`. Raises for an excluded one, whose path stays here."""
    found = find_repository(folder, None)
    if found is None or config.rule_for(folder, *rule_names(found)).exclude:
        raise NotFoundError(f"Project not found: {folder} is excluded, or is no absolute path. Name a project.")
    return {"root": found.root, "remote": found.remote}
