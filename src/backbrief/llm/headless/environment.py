"""What an agent CLI may see of our environment."""

import re
from collections.abc import Collection, Mapping

from backbrief.core import own_runs

_WITHHELD = re.compile(
    # Credentials, whoever's they are.
    r"API_?KEY|(^|_)(KEYS?|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(_|$)"
    # The way into the archive.
    r"|^(DATABASE_URL|REDIS_URL|BACKBRIEF_URL)$|^(PG|CELERY_|FLOWER_)"
    # What turns a CLI from its subscription to an account that is billed by the token.
    r"|^(ANTHROPIC|OPENAI|AZURE|AWS|CLAUDE_CODE_USE|GOOGLE_GENAI_USE|COPILOT_PROVIDER)_"
    # What would tell it that it runs inside the agent from which the fleet was started.
    r"|^(CLAUDECODE|CLAUDE_CODE_ENTRYPOINT|CLAUDE_CODE_SSE_PORT|OLDPWD)$",
    re.IGNORECASE,
)
_LOGIN_IN_URL = re.compile(r"://[^/@:\s]*:[^/@\s]+@")


def child_environment(environ: Mapping[str, str], allowed: Collection[str]) -> dict[str, str]:
    """Returns the environment without credentials, except those that `allowed` names."""
    kept = {name: value for name, value in environ.items() if name in allowed or not _is_withheld(name, value)}
    return kept | {own_runs.VARIABLE: "1", "NO_COLOR": "1"}


def _is_withheld(name: str, value: str) -> bool:
    return bool(_WITHHELD.search(name) or (_LOGIN_IN_URL.search(value) and not name.lower().endswith("_proxy")))
