"""Labels and columns as text, and as a small table in a notebook."""

from html import escape
from itertools import islice
from typing import Any

import numpy as np

from isinglass.core.types import Array, Labels

_ROWS, _COLUMNS = 10, 16


def label_names(labels: Labels) -> list[str]:
    """A distinct text for each label. Where two would print alike, all are written as literals."""
    names = list(map(str, labels))
    return names if len(set(names)) == len(names) else list(map(repr, labels))


def label_column(labels: Labels) -> Array:
    """The labels as one column, in which a tuple is one entry."""
    return np.fromiter(labels, object, len(labels))


def html_table(caption: str, columns: dict[str, Array]) -> str:
    """The top left corner of a table. All text is escaped."""
    shown = dict(islice(columns.items(), _COLUMNS))
    rows = max(map(len, shown.values()), default=0)
    more = ["..."] * (len(columns) > _COLUMNS)
    lines = [_row("th", [*shown, *more])]
    for k in range(min(rows, _ROWS)):
        lines.append(_row("td", [*(column[k] for column in shown.values()), *more]))
    if rows > _ROWS:
        lines.append(_row("td", ["..."] * (len(shown) + len(more))))
    # The classes keep MathJax from typesetting a label such as $x$.
    return (
        '<table class="tex2jax_ignore mathjax_ignore">'
        f"<caption>{escape(caption)}</caption>{''.join(lines)}</table>"
    )


def _row(tag: str, cells: list[Any]) -> str:
    texts = (f"{x:.10g}" if isinstance(x, float) else "" if x is None else str(x) for x in cells)
    return f"<tr>{''.join(f'<{tag}>{escape(text)}</{tag}>' for text in texts)}</tr>"
