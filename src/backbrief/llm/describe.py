"""Says which entries of a chain can be called, with no network."""

from collections.abc import Mapping, Sequence

from backbrief.llm.provider import Unusable
from backbrief.llm.resolve import resolve
from backbrief.schemas.llm import ProviderStatus, provider_label
from backbrief.settings import ProviderEntry


def describe_chain(entries: Sequence[ProviderEntry], environ: Mapping[str, str]) -> list[ProviderStatus]:
    statuses = []
    for entry in entries:
        provider = resolve(entry, environ)
        reason = provider.reason if isinstance(provider, Unusable) else None
        statuses.append(
            ProviderStatus(provider_label(provider.name, provider.model), not reason, reason, provider.local)
        )
    return statuses
