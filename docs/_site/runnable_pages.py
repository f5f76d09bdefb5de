"""Reads a Markdown page as a notebook, whose cells are its Python blocks."""

from pathlib import Path

import jupytext
import nbformat

DATA = Path(__file__).parents[2] / "data"
# The examples read data/ and write files, so they run in a folder of their own.
SETUP = f"""
import os, shutil, tempfile, warnings
_folder = tempfile.TemporaryDirectory()
shutil.copytree({str(DATA)!r}, os.path.join(_folder.name, "data"))
os.chdir(_folder.name)
os.environ["TQDM_DISABLE"] = "1"
warnings.formatwarning = lambda message, category, *_, **__: f"{{category.__name__}}: {{message}}"
%matplotlib inline
"""


def read(text: str) -> nbformat.NotebookNode:
    notebook = jupytext.reads(text, "md")
    for cell in notebook.cells:
        if cell.cell_type == "code" and cell.source.startswith("%%"):
            # Jupytext would run blocks of other languages too, such as the shell's.
            language, _, code = cell.source.removeprefix("%%").partition("\n")
            del cell["outputs"], cell["execution_count"]
            cell.update(cell_type="markdown", source=f"```{language}\n{code}\n```")
    notebook.metadata["kernelspec"] = {"name": "python3", "display_name": "Python"}
    if any(cell.cell_type == "code" for cell in notebook.cells):
        notebook.metadata["mystnb"] = {"execution_mode": "force"}
        setup = nbformat.v4.new_code_cell(SETUP, metadata={"tags": ["remove-cell"]})
        notebook.cells.insert(0, setup)
    return notebook
