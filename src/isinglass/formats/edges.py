"""Edge lists: two ends and a weight in each row. ``i i value`` is a field."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from isinglass.core.display import label_column
from isinglass.core.errors import ModelError
from isinglass.core.model import Model
from isinglass.formats.cells import is_missing, is_number, is_text
from isinglass.formats.entries import Entries, in_blocks
from isinglass.formats.table import Table

_END = re.compile(
    r"(?:source|src|target|dst|dest|destination|from|to|tail|head|start|end|row|col|column)"
    r"(?:node|id|name|vertex)*|[ijuv]|(?:node|vertex|spin|site|var|variable|item)[12abijuv]"
)
_WEIGHT = re.compile(r"(?:edge)?(?:weight|coupling|strength|value)s?|w|[wj]ij|val|bias")
_REMARK = re.compile(r"|id|index|type|label|name|notes?|comments?|unnamed0")


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _is_end(name: str) -> bool:
    return _END.fullmatch(_key(name)) is not None


def _header(table: Table) -> tuple[Table, list[str] | None]:
    """The rows of data, and one name per column if the table names them."""
    for line, cells in table.head[:5]:  # a title with commas may have passed for the header
        weighted = all(map(is_text, cells)) and any(map(_WEIGHT.fullmatch, map(_key, cells)))
        if weighted and sum(map(_is_end, cells)) == 2 and len(cells) == table.below(line).width:
            return table.below(line), cells
        if len(cells) == table.width and any(map(is_number, cells)):
            break
    line, first = table.head[0]
    if table.header:
        line, names = table.header
        ends = sum(map(_is_end, names))
        if len(names) == table.width - 1 and (ends >= 2 or table.width > 3):
            return table, ["", *names]  # R leaves out the name of its row numbers
        if len(names) < table.width:
            return table, None
        if any(is_number(name) or is_missing(name) for name in names):
            return table.below(line - 1), None  # a faulty row of data, to be reported as such
        return table, names
    if all(map(_is_end, first[:2])) and all(map(is_text, first)):
        others = {cell for _, cells in table.head[1:] for cell in cells}
        if others.isdisjoint(first):
            return table.below(line), first
    return table, None


def has_header(table: Table) -> bool:
    """Whether the table names two of its columns as the ends of an edge, and few others."""
    names = _header(table)[1] or []
    return len(names) <= 8 and sum(map(_is_end, names)) >= 2


def _columns(table: Table, names: list[str] | None) -> tuple[tuple[int, int], int | None]:
    """The columns of the two ends, and that of the weight."""
    if names is None:
        return (0, 1), 2 if table.width > 2 else None
    keys = [_key(name) for name in names]
    weights = [k for k, key in enumerate(keys) if _WEIGHT.fullmatch(key)]
    if not weights and len(names) > 2 and "J" in names and ("j" in names or "i" not in keys):
        weights = [names.index("J")]
    left = [k for k, key in enumerate(keys) if k not in weights]
    if len(ends := [k for k in left if _is_end(names[k])]) != 2:
        ends = left if len(left) == 2 else [k for k in left if not _REMARK.fullmatch(keys[k])]
    if len(ends) == 3 and not weights:  # the weight is the column that cannot hold vertices
        columns = {k: [cells[k] for _, cells in table.head if k < len(cells)] for k in ends}
        numeric = [k for k in ends if all(map(is_number, columns[k]))]
        signed = [k for k in numeric if not all(cell.isdecimal() for cell in columns[k])]
        weights = (signed or numeric or ends)[-1:]
        ends.remove(weights[0])
    weights = weights or [k for k in left if k not in ends and not _REMARK.fullmatch(keys[k])]
    if len(ends) != 2 or len(weights) > 1:
        raise ModelError(
            f"line {table.after}: it is not clear which of the columns {names} hold the ends and "
            "the weight. Name them source, target and weight"
        )
    return (ends[0], ends[1]), weights[0] if weights else None


def _without_attributes(table: Table) -> Table:
    """NetworkX writes a weight as ``{'weight': 0.5}``, and none as ``{}``."""
    if not table.head[0][1][-1].endswith("}"):
        return table
    pattern = r"(?m)\{(?:.*'weight': (?:np\.\w+\()?([^,)}]*))?.*\}[ \t]*$"
    return replace(table, text=re.sub(pattern, lambda found: found[1] or "1", table.text))


def weight_column(table: Table) -> str | None:
    """The name of the column that `read` takes as the weight, where the name does not say so."""
    body, names = _header(table)
    weight = _columns(body, names)[1]
    if not names or weight is None or _WEIGHT.fullmatch(_key(names[weight])):
        return None
    return names[weight]


def read(table: Table) -> Model:
    body, names = _header(_without_attributes(table))
    ends, weight = _columns(body, names)
    width = len(names) if names else 2 + bool(weight)
    entries = Entries.read(body, ends, weight, width)
    if not len(entries):
        raise ModelError(f"no edge follows the header on line {body.after}")
    _refuse_doubtful_rows(entries, names and [names[end] for end in ends], weight)
    entries = entries.as_listed()
    _refuse_hidden_edges(entries, ends, weight, width)
    J = entries.couplings()
    if weight is None:  # a loop with no value gives no field, and counts as in any other graph
        return Model(J, labels=entries.labels)
    return Model(J.without_diagonal(), J.diagonal(), labels=entries.labels)


def _refuse_doubtful_rows(entries: Entries, names: list[str] | None, weight: int | None) -> None:
    """Among names, a header can look like an edge."""
    table, labels = entries.table, entries.labels
    if labels is None:
        return
    if names and not all(map(_is_end, names)) and not set(names).isdisjoint(labels):
        raise ModelError(
            f"line {table.after}: the weight of the pair {tuple(names)} is missing, or is not a "
            "number. If this is a header, name the columns source, target and weight"
        )
    if not names and weight is None and table.separator != " ":
        apart = (entries.ends[:, 1:] > 1).all() and len(labels) < 2 * len(entries)
        if apart:
            raise entries.error(
                0, "this could be a header or an edge. Head the columns 'source' and 'target'"
            )


def _refuse_hidden_edges(
    entries: Entries, ends: tuple[int, int], weight: int | None, width: int
) -> None:
    """A row such as ``#c,b,0.25`` may be an edge of the spin ``#c``, and not a comment.

    It stays a comment if it is not like the other rows, or if it is an edge of one of the file's
    spins that was put out of use.
    """
    table = entries.table
    if "#" not in table.text:
        return
    spins = cache(lambda: set(map(str, entries.labels or ())))
    numbered = isinstance(entries.labels[0], int) if entries.labels else False
    tagged = not numbered and any(name.startswith("#") for name in spins())
    starts_with_number = any(is_number(cells[0]) for _, cells in table.head)
    for found in re.compile(r"(?m)^[ \t]*#++(\S.{0,9999})").finditer(table.text, table.start):
        _, cells = Table(f"x{found[1]}", table.separator).head[0]  # with x, it is no comment
        cells[0] = cells[0][1:]
        if not (cells[0] and max(*ends, weight or 0) < len(cells) <= width):
            continue
        pair, value = [cells[end] for end in ends], None if weight is None else cells[weight]
        if (value is not None and not is_number(value)) or all(map(_is_end, pair)):
            continue
        # "#made in 2024", "#beta = 0.5" and, among numbers, "#layer 2" have an edge's shape too.
        spaced = table.separator == " "
        if spaced and (numbered or pair[1] == "="):
            continue
        weighty = value is not None and not (spaced and value.isdecimal())
        prose = not weighty and spins().isdisjoint(pair)
        retired = (starts_with_number and is_number(cells[0])) or cells[0] in spins()
        if tagged or not (prose or retired or spins().issuperset(pair)):
            line = table.text.count("\n", 0, found.start()) + 1
            raise ModelError(
                f"line {line} could be a comment or an edge of {'#' + cells[0][:40]!r}. Put a name "
                "that starts with # in quotes, or a space after the # of a comment"
            )


def rows_of(model: Model) -> Iterator[Any]:
    """The table of a model. The fields come first, as they list every spin in order."""
    labels = label_column(model.labels)
    i, j, values = model.J.edges()
    yield "source", "target", "weight"
    for columns in ((labels, labels, model.h), (labels[i], labels[j], values)):
        for block in in_blocks(*columns):
            yield from block
