"""What the documents show must run."""

import re

import nbformat
import pytest
from nbclient import NotebookClient
from support import DATA, ROOT, table

import bayesclf as bc

pytestmark = pytest.mark.nuts


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda p: p.name)
def test_the_notebooks_run(path):
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": path.parent}}).execute()
    assert notebook.cells[-1].outputs


@pytest.mark.parametrize("page", ["comparison", "uncertainty"])
def test_the_examples_of_the_manual_run(page):
    X, y = table("pima_train")
    names = {"bc": bc, "X": X, "y": y}
    text = (ROOT / "docs" / f"{page}.md").read_text()
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(example, names)
    assert {"table", "clf"} & set(names)


def test_the_readme_example_runs(tmp_path, monkeypatch):
    (tmp_path / "data").symlink_to(DATA)
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1], names)
    assert set(names["decisions"]["action"]) == {"clear", "treat", "refer"}
