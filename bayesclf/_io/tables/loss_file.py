"""Loss files: a header of classes, and a row for each action."""

import pandas as pd

from bayesclf._core.errors import InputError
from bayesclf._data.labels import label_to_str
from bayesclf._io.files import PathLike, opened
from bayesclf._io.tables.columns import Conventions, Typing, type_columns
from bayesclf._io.tables.grid import from_stream
from bayesclf._io.tables.layout import lay_out
from bayesclf._io.tables.reader import in_file


def read_losses(path: PathLike) -> pd.DataFrame:
    with opened(path) as stream, in_file(path):
        grid = from_stream(stream)
        (layout,) = lay_out(grid, None, keep_blank_rows=False, numbers_as_names=True)
        first, *classes = layout.columns
        actions = [label_to_str(cell) for cell in layout.columns[first]]
        if len(classes) < 2 or not actions or not all(actions):
            raise InputError(
                "A loss file needs the name of an action at the start of each row, and a column "
                "for each class: a header such as 'action,No,Yes', then rows such as 'treat,1,0'."
            )
        losses = {name: layout.columns[name] for name in classes}
        typed = type_columns(
            losses, layout.lines, grid.separator, Typing(numeric=classes), Conventions()
        )
    return pd.DataFrame(typed, index=pd.Index(actions, name=first))
