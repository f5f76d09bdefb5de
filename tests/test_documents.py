"""What the documents show must run."""

import re
import shlex

import pytest
from support import DATA, ROOT

import bayesclf as bc

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.fixture
def beside_the_data(tmp_path, monkeypatch):
    (tmp_path / "data").symlink_to(DATA)
    monkeypatch.chdir(tmp_path)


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
