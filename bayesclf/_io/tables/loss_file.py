"""Loss files: a header of classes, and a row for each action."""

from math import inf

import pandas as pd

from bayesclf._core.errors import InputError
from bayesclf._io.files import PathLike, opened
from bayesclf._io.tables.columns import Conventions, Typing, type_columns
from bayesclf._io.tables.grid import Format, untagged
from bayesclf._io.tables.layout import lay_out
from bayesclf._io.tables.reader import in_file, read_grid
from bayesclf._io.unpacking import unpacked


def read_losses(path: PathLike) -> pd.DataFrame:
    with opened(path) as file, in_file(path), unpacked(file) as (stream, kind):
        grid = read_grid(stream, kind, form := Format(numbers_as_names=True))
        ((losses, lines, _),) = lay_out(grid, form, inf)
        first, *classes = losses
        actions = untagged(losses.pop(first)).to_pylist()
        if len(classes) < 2 or not actions or not all(actions):
            raise InputError(
                "A loss file needs the name of an action at the start of each row, and a column "
                "for each class: a header such as 'action,No,Yes', then rows such as 'treat,1,0'."
            )
        typed = type_columns(losses, lines, grid.separator, Typing(numeric=classes), Conventions())
    return pd.DataFrame(typed, index=pd.Index(actions, name=first))
