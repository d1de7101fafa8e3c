"""What every use case is handed: the settings, the database and the broker."""

import os
from dataclasses import dataclass
from functools import cache, cached_property

from sqlalchemy import Engine

from backbrief.core.redact import Redactor
from backbrief.local.addresses import broker_url, database_url
from backbrief.settings import Config, Settings, load_settings
from backbrief.store.engine import make_engine


@dataclass(frozen=True)
class Archive:
    settings: Settings
    engine: Engine

    @property
    def config(self) -> Config:
        return self.settings.config

    @property
    def broker_url(self) -> str:
        return broker_url(self.settings)

    @cached_property
    def redactor(self) -> Redactor:
        return Redactor.from_environment(os.environ)


def open_archive(settings: Settings | None = None) -> Archive:
    settings = settings or load_settings()
    return Archive(settings, _engine(database_url(settings), os.getpid()))


@cache
def _engine(url: str, _pid: int) -> Engine:
    """One for each process: a connection does not survive a fork."""
    return make_engine(url)
