"""Finds the prompt that a version names."""

from pathlib import Path

from backbrief.core.summary.prompt import BUILT_IN, Prompt, built_in_prompt
from backbrief.schemas.errors import ConfigError
from backbrief.settings import Settings


def load_prompt(settings: Settings, version: str | None = None) -> Prompt:
    """Loads the prompt that `version` names: a key of `promptFiles`, a built-in version, or the path of a file."""
    summaries = settings.config.summaries
    version = version or summaries.prompt_version
    named = summaries.prompt_files.get(version)
    if named is None and version in BUILT_IN:
        return built_in_prompt(version)
    path = settings.resolve(named or Path(version))
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ConfigError(
            f"The prompt version {version} is not built in ({', '.join(BUILT_IN)}), and {path} cannot be read: "
            f"{error.strerror}. Name your prompt file under summaries.promptFiles."
        ) from error
    except UnicodeDecodeError as error:
        raise ConfigError(f"The prompt file {path} is not UTF-8. Save it as UTF-8.") from error
    if not text.strip():
        raise ConfigError(f"The prompt file {path} is empty.")
    return Prompt(version, text)
