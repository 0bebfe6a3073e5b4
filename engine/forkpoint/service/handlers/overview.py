"""Many threads summed up, the filters on offer, and the step that a search found a thread by."""

from forkpoint.index.filling import index_of
from forkpoint.index.filters import Search
from forkpoint.index.meaning import meaning_of
from forkpoint.index.selection import Selection
from forkpoint.service.requests.finding import FindMention
from forkpoint.service.requests.overview import (
    Concern,
    FilterOffers,
    FindConcern,
    OfferFilters,
    ReadOverview,
    ThreadsOverview,
)
from forkpoint.service.service import Service, handles
from forkpoint.survey.concerns import step_in_question
from forkpoint.survey.figures import Counting
from forkpoint.survey.offers import offers
from forkpoint.survey.summing import overview

_VALUES_ON_OFFER = 8


@handles
def read_overview(service: Service, request: ReadOverview) -> ThreadsOverview:
    opened, patience = service.opened, request.patience
    if patience:
        index_of(opened).nudge(patience)
    selection = Selection(opened, request.search, wait=patience is None, progress=service.progress)
    return overview(selection, request.search, request.rows)


@handles
def offer_filters(service: Service, request: OfferFilters) -> FilterOffers:
    selection = Selection(service.opened, request.search, wait=False)
    return FilterOffers(offers(Counting(selection, request.search, _VALUES_ON_OFFER)), selection.coverage)


@handles
def find_concern(service: Service, request: FindConcern) -> Concern | None:
    tables = index_of(service.opened).tables
    meaning = meaning_of(Search(request.search), tables)
    if step := step_in_question(
        tables, service.opened.history(request.thread, is_urgent=True), meaning.terms
    ):
        return Concern(step)
    for text in dict.fromkeys((meaning.text_with_prose, meaning.text)):
        if text and (step := service.ask(FindMention(request.thread, text))):
            return Concern(step, text)
    return None
