"""What the documents show must run."""

import re
import shlex

import pytest
import runnable_pages
from support import DATA, ROOT

DOCS = ROOT / "docs"
MANUAL = sorted(DOCS.rglob("*.md"))


def name(page):
    return page.relative_to(DOCS).with_suffix("").as_posix()


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.fixture
def beside_the_data(tmp_path, monkeypatch):
    (tmp_path / "data").symlink_to(DATA)
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in MANUAL if blocks(p, "python")], ids=name)
def test_the_python_of_the_manual_runs(page):
    cells = runnable_pages.read(page.read_text()).cells
    code = [cell for cell in cells if cell.cell_type == "code"]
    assert [f"{cell.source}\n" for cell in code] == blocks(page, "python")
    assert any(cell.outputs for cell in code)


@pytest.mark.usefixtures("beside_the_data")
def test_the_readmes_example_runs():
    import matplotlib.pyplot as plt

    names = {}
    exec(blocks(ROOT / "README.md", "python")[0], names)
    plt.close("all")
    assert set(names["decisions"]["action"]) == {"clear", "refer", "treat"}


@pytest.mark.usefixtures("beside_the_data")
def test_the_commands_of_the_manual_run(command):
    lines = (
        "".join(blocks(DOCS / "reference/command-line.md", "sh")).replace("\\\n", "").splitlines()
    )
    statuses = [command(*shlex.split(line)[1:])[0] for line in lines]
    assert statuses == [0] * 5


@pytest.mark.parametrize("page", [ROOT / "README.md", *MANUAL], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor and path.suffix == ".md":  # the course's tests follow those to lessons
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
