"""What Prometheus scrapes."""

from dataclasses import dataclass

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from prometheus_client import Metric, generate_latest

from backbrief.admin.monitoring import fleet_metrics
from backbrief.web.access import CurrentArchive

router = APIRouter(tags=["monitoring"])


@dataclass(frozen=True)
class _Scrape:
    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(archive: CurrentArchive) -> PlainTextResponse:
    """The whole fleet's queues, outcomes, provider calls, spend and health, in Prometheus's text format."""
    text = generate_latest(_Scrape(fleet_metrics(archive)))
    return PlainTextResponse(text, media_type="text/plain; version=0.0.4")
