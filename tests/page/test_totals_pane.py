"""The table of tokens and cost says what it does not know."""

import re

from forkpoint.service.requests.measuring import UsageTotal, UsageTotals
from forkpoint_ui.page.panes import totals


def total(name, step_id="", cost="$0.40"):
    return UsageTotal(name, step_id, 2, 0, "1,000", "unknown", "50", "unknown", "unknown", cost, 1050)


def test_a_partial_total_says_so_and_names_the_models_without_a_price():
    usage = UsageTotals((total("<b>n</b>"),), total("Whole thread", cost="≥ $0.40"), unpriced=("<mine>",))
    html = totals.table(usage, "node")
    assert "marks a partial total" in html
    assert "unknown for calls of &lt;mine&gt;" in html
    assert "<b>" not in html


def test_a_step_leads_to_its_snapshot():
    html = totals.table(UsageTotals((total("model", "1f0"),), total("Whole thread")), "step")
    assert re.findall(r'data-act="(\w+)" data-arg="(\w+)"', html) == [("jump", "1f0")]
    assert "partial" not in html
