"""Run the course's notebooks, or those that are named, and save them with their outputs."""

import base64
import io
import os
import re
import sys
from pathlib import Path

import nbformat
from PIL import Image

from bayesclf._app.report.notebook import execute

FOLDER = Path(__file__).parent


def run(path: Path) -> nbformat.NotebookNode:
    """The notebook after a run in this interpreter. An error or a stray warning stops it.

    The code of its folded solutions runs too, after the lesson's cells, and leaves no output.
    """
    notebook = nbformat.read(path, as_version=4)
    lesson_cells = len(notebook.cells)
    notebook.cells += [nbformat.v4.new_code_cell(code) for code in solutions(notebook)]
    execute(notebook, FOLDER, coalesce_streams=True)
    for output in outputs(notebook):
        if "Warning" in output.get("text", "") and output.name == "stderr":
            raise RuntimeError(f"{path.name} warns: {output.text}")
    del notebook.cells[lesson_cells:]
    return notebook


def solutions(notebook: nbformat.NotebookNode) -> list[str]:
    """The Python blocks of the Markdown cells."""
    text = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    return re.findall(r"```python\n(.*?)```", text, re.DOTALL)


def outputs(notebook: nbformat.NotebookNode) -> list[nbformat.NotebookNode]:
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]


def shrink(png: str) -> str:
    """A palette of colours takes a third of the space."""
    image, smaller = Image.open(io.BytesIO(base64.b64decode(png))), io.BytesIO()
    image.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(
        smaller, "png", optimize=True
    )
    return base64.b64encode(smaller.getvalue()).decode()


def main() -> None:
    os.environ["TQDM_DISABLE"] = "1"  # a saved progress bar is only clutter
    for path in map(Path, sys.argv[1:]) if sys.argv[1:] else sorted(FOLDER.glob("*.ipynb")):
        print(path.name, flush=True)
        notebook = run(path)
        for output in outputs(notebook):
            if "image/png" in output.get("data", ()):
                output.data["image/png"] = shrink(output.data["image/png"])
        nbformat.write(notebook, path)


if __name__ == "__main__":
    main()
