"""Every public name is in the reference."""

import re

from support import ROOT

import bayesclf as bc


def test_the_api_page_names_everything_public():
    page = (ROOT / "docs/api.md").read_text()
    for module in (bc, bc.decision, bc.plots, bc.priors, bc.testing, bc.theory):
        assert [name for name in module.__all__ if not re.search(rf"`(bc\.)?{name}\b", page)] == []
