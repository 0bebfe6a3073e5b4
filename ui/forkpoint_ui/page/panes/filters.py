"""Under the box that searches the threads: how many match, and the filters that would narrow them."""

from collections.abc import Iterator

from markupsafe import Markup

from forkpoint.service.requests.overview import FilterOffer, FilterOffers
from forkpoint.service.requests.threads import ThreadPage
from forkpoint_ui.page.markup import Child, button, tag
from forkpoint_ui.wording import counted

_GRAMMAR = "Type text, or filters such as status:failed,paused since:1d user_id:bob"


def switches(search: str, *, is_offering: bool, has_overview: bool) -> Markup:
    return tag(
        ".line.filtering",
        button("Filters", "offer_filters", look="on" if is_offering else "", key=";", title=_GRAMMAR),
        button(
            "Overview",
            "close" if has_overview else "form",
            "overview",
            look="on" if has_overview else "",
            key=".",
            title="Sum up the threads that match",
        ),
        tag("span.grow"),
        button("Clear", "filter", look="link") if search else None,
    )


def is_filling(found: ThreadPage) -> bool:
    return found.coverage is not None and not found.coverage.is_whole


def matching(found: ThreadPage, search: str, *, can_check: bool) -> Markup:
    """How many threads match, and of how many that is known."""
    count = "" if found.total is None else counted(found.total, "thread")
    check = button("Check these", "check_threads", search, look="link", title="Try today's code on them")
    head = tag(
        ".line",
        tag("span.grow", f"{count} so far" if count and is_filling(found) else count),
        check if can_check and found.threads else None,
    )
    return tag(".matching", head, found.coverage.text if found.coverage and is_filling(found) else None)


def _values(offer: FilterOffer) -> Iterator[Child]:
    for each in offer.values.figures:
        label = [tag("span.cut", each.label), tag("span.dim", f"{each.threads:,}")]
        yield button(label, "filter", each.search, title=each.search)
    if offer.values.left_out:
        yield tag("small.dim", f"and {offer.values.left_out:,} more")


def offers(known: FilterOffers) -> Markup:
    kinds = ([tag("h3.cut", offer.name), tag(".line.wrap", _values(offer))] for offer in known.offers)
    filling = None if known.coverage.is_whole else tag("p.dim", known.coverage.text)
    return tag(".offers", filling, kinds, tag("p.dim", _GRAMMAR), data_scroll="offers")
