"""Facts: a model proposes them, a person decides, and the promoted ones are memory."""

from backbrief.services.facts.deciding import add, promote, reject, retire, supersede
from backbrief.services.facts.listing import approved, list_facts, show
from backbrief.services.facts.proposing import propose_job

__all__ = ["add", "approved", "list_facts", "promote", "propose_job", "reject", "retire", "show", "supersede"]
