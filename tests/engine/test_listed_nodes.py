"""The nodes that a refusal offers are those that can run."""

import pytest

from forkpoint import ForkpointError


def test_a_mistyped_node_lists_subagents_only_where_they_run(debug):
    crowd = pytest.importorskip("agents.crowd", exc_type=ImportError)
    with pytest.raises(ForkpointError, match="no node `modle`") as refusal:
        debug(crowd.graph).start("Hello", pause_before="modle")
    assert "`tools:model`" in str(refusal.value)
    assert "`model:" not in str(refusal.value)
