"""What the documents show must run."""

import re
import shlex

import nbformat
import pytest
import rebuild
from support import DATA, ROOT

import bayesclf as bc

COURSE = sorted((ROOT / "notebooks").glob("*.ipynb"))
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def code_of(path):
    cells = nbformat.read(path, as_version=4).cells
    return "\n".join(cell.source for cell in cells if cell.cell_type == "code")


@pytest.fixture
def beside_the_data(tmp_path, monkeypatch):
    (tmp_path / "data").symlink_to(DATA)
    monkeypatch.chdir(tmp_path)


@pytest.mark.nuts
@pytest.mark.parametrize("path", COURSE, ids=lambda path: path.stem)
def test_a_notebook_runs_and_is_saved_small_with_its_outputs(path):
    def figures(notebook):
        return sum("image/png" in output.get("data", ()) for output in rebuild.outputs(notebook))

    assert figures(rebuild.run(path)) == figures(nbformat.read(path, as_version=4)) > 0
    assert path.stat().st_size < 300_000
    assert "pymc_model(" in code_of(path)
    assert not re.search(r"\._[a-z]", code_of(path))


@pytest.mark.nuts
@pytest.mark.usefixtures("beside_the_data")
@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.stem)
def test_the_python_of_the_manual_runs(page):
    import matplotlib.pyplot as plt

    # The pages under docs/ go on from the README's first lines.
    X = bc.read_table("data/pima_train.csv")
    given = {} if page.stem == "README" else {"bc": bc, "X": X, "y": X.pop("type")}
    given["__name__"] = "__main__"
    names = dict(given)
    for example in blocks(page, "python"):
        exec(example, names)
    plt.close("all")
    assert names.keys() - given.keys() - {"__builtins__"}


@pytest.mark.usefixtures("beside_the_data")
def test_the_commands_of_the_manual_run(command):
    lines = "".join(blocks(ROOT / "docs/command-line.md", "sh")).replace("\\\n", "").splitlines()
    statuses = [command(*shlex.split(line)[1:])[0] for line in lines]
    assert statuses == [0] * 5


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_api_page_names_everything_public():
    page = (ROOT / "docs/api.md").read_text()
    for module in (bc, bc.decision, bc.plots, bc.priors, bc.testing, bc.theory):
        assert [name for name in module.__all__ if not re.search(rf"`(bc\.)?{name}\b", page)] == []


def test_each_topic_leads_to_calls_that_its_notebook_makes():
    page = (ROOT / "docs/theory.md").read_text()
    topics = re.findall(r"^\| (\d+) \|.*\| (`.*) \| \[\d\]\(\.\./(.*)\) \|$", page, re.MULTILINE)
    assert [int(number) for number, _, _ in topics] == list(range(1, 19))
    for _, calls, notebook in topics:
        for call in re.findall(r"`(?:\w+\.)*(\w+)", calls):
            assert call in code_of(ROOT / notebook), call
