"""Save the first plot of some pages, for the README and the gallery's index."""

import base64
from pathlib import Path

from runnable_pages import read

DOCS = Path(__file__).parent.parent
PICTURES = {"index.md": "regions.png"}
PICTURES |= {
    f"gallery/{case}.md": f"gallery/{case}.png" for case in ("screening", "credit", "churn")
}

for page, picture in PICTURES.items():
    cells = read((DOCS / page).read_text(encoding="utf-8")).cells
    shown = (output.get("data", {}) for cell in cells for output in cell.get("outputs", ()))
    first = next(data["image/png"] for data in shown if "image/png" in data)
    (DOCS / picture).write_bytes(base64.b64decode(first))
