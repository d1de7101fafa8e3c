"""The endpoints about the fleet. Their docstrings describe their routes."""

from backbrief.admin import health
from backbrief.context import Archive
from backbrief.llm.describe import describe_chain
from backbrief.schemas.llm import ProviderStatus
from backbrief.schemas.views import (
    FleetStatus,
)


def status(archive: Archive) -> FleetStatus:
    """Whether the fleet is getting its work done. An unhealthy fleet answers 200 too."""
    return FleetStatus(**health.status(archive))


def providers(archive: Archive) -> list[ProviderStatus]:
    """The chain that writes summaries, in order, as this process's environment resolves it. None is called."""
    return describe_chain(archive.config.summaries.chain, archive.settings)
