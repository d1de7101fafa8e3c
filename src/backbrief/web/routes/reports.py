"""The writes that go with the stand-up and with comparisons. What only reads is among `ENDPOINTS`."""

from fastapi import APIRouter
from pydantic import BaseModel

from backbrief.digest import open_items, standup
from backbrief.ledger.filters import Filters
from backbrief.schemas.comparison import Mark
from backbrief.schemas.standup import ClosedItem, Digest
from backbrief.schemas.usage import When, Zone
from backbrief.schemas.views import Span
from backbrief.usage import marks
from backbrief.web.access import CurrentArchive

router = APIRouter(tags=["reports"])


class DigestOrder(BaseModel):
    hours: Span = 24
    since_last: bool = False
    narrative: bool = False
    fold: bool = True
    tz: Zone | None = None
    project: str | None = None
    harness: str | None = None
    host: str | None = None


class NewMark(BaseModel):
    name: str
    at: When | None = None
    tz: Zone | None = None


@router.post("/api/summaries/digest")
def issue_digest(archive: CurrentArchive, order: DigestOrder) -> Digest:
    """The stand-up with what a GET never does: remembering what it told, and calling a model for the narrative."""
    filters = Filters(project=order.project, harness=order.harness, host=order.host, since_hours=order.hours)
    with standup.issue_digest(
        archive, filters, **order.model_dump(include={"since_last", "narrative", "fold", "tz"})
    ) as found:
        return found


@router.post("/api/open-items/{item}/done")
def close_item(archive: CurrentArchive, item: str) -> ClosedItem:
    """Closes an open item for good."""
    return open_items.close_item(archive, item)


@router.post("/api/marks")
def add_mark(archive: CurrentArchive, mark: NewMark) -> Mark:
    """Names a moment: now, unless `at` gives another."""
    return marks.add_mark(archive, mark.name, mark.at, mark.tz)
