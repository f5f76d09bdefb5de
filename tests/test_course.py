"""The lessons run, and cover the syllabus."""

import re

import nbformat
import pytest
import rebuild
from support import ROOT

COURSE = sorted((ROOT / "notebooks").glob("*.ipynb"))


def code_of(path):
    cells = nbformat.read(path, as_version=4).cells
    return "\n".join(cell.source for cell in cells if cell.cell_type == "code")


@pytest.mark.nuts
@pytest.mark.parametrize("path", COURSE, ids=lambda path: path.stem)
def test_a_notebook_runs_and_is_saved_small_with_its_outputs(path):
    def figures(notebook):
        return sum("image/png" in output.get("data", ()) for output in rebuild.outputs(notebook))

    assert figures(rebuild.run(path)) == figures(nbformat.read(path, as_version=4)) > 0
    assert path.stat().st_size < 300_000
    assert "pymc_model(" in code_of(path)
    assert not re.search(r"\._[a-z]", code_of(path))


def test_each_topic_leads_to_calls_that_its_notebook_makes():
    page = (ROOT / "docs/course.md").read_text()
    topics = re.findall(r"^\| (\d+) \|.*\| (`.*) \| \[\d\]\(\.\./(.*)\) \|$", page, re.MULTILINE)
    assert [int(number) for number, _, _ in topics] == list(range(1, 19))
    for _, calls, notebook in topics:
        for call in re.findall(r"`(?:\w+\.)*(\w+)", calls):
            assert call in code_of(ROOT / notebook), call
