"""The config file, and the few settings that come from the environment."""

import json
import os
import re
import socket
import unicodedata
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal

import platformdirs
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from backbrief.schemas.errors import ConfigError

CONFIG_NAME = "backbrief.json"

_last_content: dict[Path, bytes] = {}


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from error
    return pattern


Port = Annotated[int, Field(ge=1, le=65535)]
Pattern = Annotated[str, AfterValidator(_compiles)]


class Section(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", frozen=True, allow_inf_nan=False)


class ProviderEntry(Section):
    provider: str
    model: str | None = None
    base_url: str | None = None
    base_url_env: str | None = None
    api_key_env: str | None = None
    command: list[str] | str | None = None
    body: dict[str, Any] = {}
    timeout_ms: float | None = Field(None, gt=0)
    max_concurrent: int | None = Field(None, ge=1)
    local: bool | None = None


DEFAULT_CHAIN = [
    {
        "provider": "ollama",
        "model": "qwen3.6:35b-a3b",
        "baseUrlEnv": "SUMMARIES_M1_URL",
        "body": {"reasoning_effort": "none"},
    },
    {"provider": "together", "model": "deepseek-ai/DeepSeek-V4.1-Flash"},
    {"provider": "openrouter", "model": "google/gemini-2.5-flash"},
]


class Summaries(Section):
    chain: list[ProviderEntry] = [ProviderEntry.model_validate(entry) for entry in DEFAULT_CHAIN]
    chains: dict[str, list[ProviderEntry]] = {}
    """By name, for `summarize-eval --compare` and for an application's `summary_chain`."""
    min_steps: int = Field(4, ge=0)
    quiet_minutes: float = Field(30, ge=0)
    max_input_chars: int = Field(24000, ge=500)
    max_segments: int = Field(6, ge=1)
    interval_minutes: float = Field(30, gt=0)
    max_per_run: int = Field(50, ge=1)
    since_hours: float = Field(48, gt=0)
    prompt_version: str = Field("v1", min_length=1)
    prompt_files: dict[str, Path] = {}
    daily_budget_usd: float = Field(5, ge=0)
    daily_calls: int = Field(1000, ge=0)


class Web(Section):
    host: str = "127.0.0.1"
    port: Port = 8765
    allowed_hosts: list[str] = []


class Flower(Section):
    host: str = "127.0.0.1"
    port: Port = 5555


class Judge(Section):
    chain: list[ProviderEntry] | None = None


class Live(Section):
    chain: list[ProviderEntry] = []
    cadence_seconds: float = Field(30, gt=0)


class Fleet(Section):
    scan_seconds: float = Field(60, gt=0)
    sweep_seconds: float = Field(10, gt=0)
    lease_seconds: float = Field(30, ge=1)
    overdue_minutes: float = Field(30, gt=0)
    concurrency: dict[str, Annotated[int, Field(ge=1)]] = {}


class Facts(Section):
    chain: list[ProviderEntry] | None = None
    consolidate_every_hours: float | None = Field(None, gt=0)
    consolidate_days: float = Field(30, gt=0)


class Embeddings(Section):
    enabled: bool = False
    model: str = Field("Xenova/all-MiniLM-L6-v2", min_length=1)
    pooling: Literal["mean", "cls"] = "mean"


class ProjectRule(Section):
    exclude: bool = False
    local_only: bool = False


class OwnPrice(Section):
    """US dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cache_read: float | None = Field(None, ge=0)
    cache_write: float | None = Field(None, ge=0)
    cache_write_hour: float | None = Field(None, ge=0)


class Prices(Section):
    """Both are by a model's name: as a transcript has it or as `usage` shows it, in any letter case."""

    models: dict[str, OwnPrice] = {}
    aliases: dict[str, Annotated[str, Field(min_length=1)]] = {}


class Config(Section):
    sources: list[Path] | None = None
    host: str | None = None
    web: Web = Web()
    flower: Flower = Flower()
    summaries: Summaries = Summaries()
    judge: Judge = Judge()
    live: Live = Live()
    facts: Facts = Facts()
    embeddings: Embeddings = Embeddings()
    fleet: Fleet = Fleet()
    projects: dict[str, ProjectRule] = {}
    prices: Prices = Prices()
    ticket_patterns: list[Pattern] | None = None

    def rule_for(self, name: str | None, *folders: str | None) -> ProjectRule:
        """The strictest reading of every rule that names a project, one of its folders or a folder above them."""
        if not self.projects:
            return _NO_RULE
        names = [_comparable(text) for text in (name, *folders) if text]
        matching = [rule for glob, rule in self.projects.items() if any(_covers(glob, text) for text in names)]
        return ProjectRule.model_construct(
            exclude=any(rule.exclude for rule in matching), local_only=any(rule.local_only for rule in matching)
        )


_NO_RULE = ProjectRule.model_construct(exclude=False, local_only=False)


def _comparable(text: str) -> str:
    """A file system may spell an accent as a character of its own, where a keyboard does not."""
    return unicodedata.normalize("NFC", text).replace("\\", "/").casefold()


def _covers(glob: str, text: str) -> bool:
    glob = _comparable(os.path.expanduser(glob)).rstrip("/")  # noqa: PTH111 - a glob is no path
    return fnmatchcase(text, glob) or fnmatchcase(f"{text}/", f"{glob}/*") or fnmatchcase(f"{text}/", glob)


@dataclass(frozen=True)
class Settings:
    home: Path
    config_path: Path
    config: Config
    ignored_keys: tuple[str, ...] = ()
    """Top-level keys of the file that belong to some other program."""
    database_url: str | None = None
    redis_url: str | None = None
    archive_url: str | None = None
    archive_token: str | None = None
    read_token: str | None = None
    """For a machine whose other token can only push."""
    summaries_on: bool = False

    @property
    def host(self) -> str:
        return self.config.host or socket.gethostname()

    def resolve(self, path: Path) -> Path:
        """A path from the config file, which is relative to that file."""
        return self.config_path.parent / path.expanduser()


def data_folder() -> Path:
    return Path(os.environ.get("BACKBRIEF_HOME") or platformdirs.user_data_dir("backbrief")).expanduser().absolute()


def load_settings() -> Settings:
    """Reads the environment and the config file anew, so a running worker follows an edit."""
    home = data_folder()
    named = os.environ.get("BACKBRIEF_CONFIG")
    path = Path(named).expanduser().absolute() if named else home / CONFIG_NAME
    config, ignored = _current_config(path, is_named=bool(named))
    return Settings(
        home=home,
        config_path=path,
        config=config,
        ignored_keys=ignored,
        database_url=os.environ.get("DATABASE_URL") or None,
        redis_url=os.environ.get("REDIS_URL") or None,
        archive_url=os.environ.get("BACKBRIEF_URL") or None,
        archive_token=os.environ.get("BACKBRIEF_TOKEN") or None,
        read_token=os.environ.get("BACKBRIEF_READ_TOKEN") or None,
        summaries_on=os.environ.get("SUMMARIES", "").strip().lower() in {"on", "1", "true", "yes"},
    )


def _current_config(path: Path, *, is_named: bool) -> tuple[Config, tuple[str, ...]]:
    """An editor empties or moves a file while it saves. The defaults would lift every project's rule meanwhile."""
    try:
        content = path.read_bytes().strip()
    except OSError as error:
        may_lack = isinstance(error, FileNotFoundError | NotADirectoryError) and (not is_named or path in _last_content)
        if not may_lack:
            raise ConfigError(f"Cannot read the config file {path}: {error.strerror}.") from error
        content = b""
    if content:
        _last_content[path] = content
    return _parse_config(path, _last_content.get(path, b"{}"))


def _parse_config(path: Path, content: bytes) -> tuple[Config, tuple[str, ...]]:
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid JSON: {error}. JSON allows no comments or trailing commas.") from error
    if not isinstance(document, dict):
        raise ConfigError(f"{path} must hold one JSON object.")
    ours = {to_camel(name).casefold() for name in Config.model_fields}
    # One of our keys in another letter case is kept, to be named as an error: ignoring `Projects` would leak them.
    ignored = tuple(key for key in document if key.replace("_", "").casefold() not in ours)
    try:
        return Config.model_validate({key: value for key, value in document.items() if key not in ignored}), ignored
    except ValidationError as error:
        problems = (
            f"{'.'.join(map(str, item['loc']))}: {'unknown key' if item['type'] == 'extra_forbidden' else item['msg']}"
            for item in error.errors()
        )
        raise ConfigError(f"{path}: {'; '.join(problems)}") from error
