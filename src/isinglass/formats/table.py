"""Text tables as people save them: find the separator, the titles and the header."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, pairwise
from statistics import median_low
from typing import TypeAlias

import numpy as np

from isinglass.core.errors import ModelError
from isinglass.core.limits import require_memory
from isinglass.core.types import Floats
from isinglass.formats.cells import is_number, is_text, normalised, number

Row: TypeAlias = tuple[int, list[str]]
"""The number of a line, and its cells."""

HEAD = 40
"""The layout of a table is read off this many rows."""

_CHUNK = 2**16


@dataclass(frozen=True)
class Table:
    """The rows of a text that follow line ``after``, without comments and blank rows.

    Attributes
    ----------
    separator
        What stands between cells; a space means any run of white space.
    comment
        A pattern for the start of a comment line.
    margin
        The number of empty columns on the left.
    header
        The row that names the columns, if there is one.
    """

    text: str
    separator: str = " "
    comment: str = r"#(?!N/A)(?![A-Z/0]+[!?])|%[%\s]"  # but #DIV/0! is a spreadsheet's cell
    after: int = 0
    margin: int = 0
    header: Row | None = None

    @classmethod
    def of(cls, text: str, separator: str | None = None) -> "Table":
        """The data in a text, below any titles and header."""
        text = normalised(text)
        lines = filter(None, map(str.strip, cls(text).lines()))
        table = cls(text, separator or _separator(list(islice(lines, HEAD))))
        if not table.head:
            raise ModelError("the file holds no data")
        return _below_titles(table)

    def below(self, line: int) -> "Table":
        return replace(self, after=line)

    @cached_property
    def start(self) -> int:
        """Where in the text the line that follows ``after`` begins."""
        start = 0
        for _ in range(self.after):
            start = self.text.find("\n", start) + 1 or len(self.text)
        return start

    def pieces(self, size: int) -> Iterator[str]:
        """The text in runs of whole lines, about ``size`` long, with the comments blanked."""
        comments = rf"(?m)^[ \t]*(?={self.comment}).*"
        if self.separator == " ":
            comments += r'|[ \t]#[^"\n]*$'
        starts = [choice[0] for choice in self.comment.split("|")]
        start = self.start
        while start < len(self.text):
            end = self.text.find("\n", start + size) + 1 or len(self.text)
            require_memory(60 * (end - start - size), f"a line of {end - start - size:,} letters")
            piece, start = self.text[start:end], end
            yield re.sub(comments, "", piece) if any(mark in piece for mark in starts) else piece

    def lines(self) -> Iterator[str]:
        for piece in self.pieces(_CHUNK):
            yield from piece.removesuffix("\n").split("\n")

    def rows(self) -> Iterator[Row]:
        """The rows, with their cells stripped and without empty cells at the end."""
        if self.separator == " " and '"' not in self.text:
            for line, cells in enumerate(map(str.split, self.lines()), self.after + 1):
                if cells:
                    yield line, cells
            return
        lines = self.lines()
        if self.separator == " ":
            lines = (line.replace("\t", " ") for line in lines)
        ended = (line + "\n" for line in lines)
        reader = csv.reader(ended, delimiter=self.separator, skipinitialspace=True)
        try:
            for raw in reader:
                cells = list(map(str.strip, raw))
                while cells and not cells[-1]:
                    cells.pop()
                if any(cells[: self.margin]):
                    raise csv.Error("there is a cell to the left of the table")
                if cells:
                    yield self.after + reader.line_num, cells[self.margin :]
        except csv.Error as error:
            raise ModelError(f"line {self.after + reader.line_num}: {error}") from error

    @cached_property
    def head(self) -> list[Row]:
        return list(islice(self.rows(), HEAD))

    @cached_property
    def width(self) -> int:
        """The number of columns."""
        return max((len(cells) for _, cells in self.head), default=0)

    def line(self, row: int) -> int:
        """The line of a row, counted from 0. It reads the text again, so keep it for errors."""
        return next(islice(self.rows(), row, None))[0]

    @cached_property
    def mark(self) -> str:
        """The decimal mark. A number such as 1,234 or 1.234 does not settle it."""

        def used(mark: str) -> bool:
            edge = '"' if self.separator == "," else r'\s;|"'
            cell = rf"[-+\u2212]?(?![1-9]\d{{0,2}}[{mark}]\d{{3}}(?![\deE]))\d*[{mark}]\d+"
            pattern = rf"[{edge}]{cell}(?:[eE][-+]?\d+)?[{edge}]"
            pieces = (piece for piece in self.pieces(_CHUNK) if mark in piece)
            return any(re.search(pattern, f"\n{piece}\n") for piece in pieces)

        if "," in self.text and (self.separator != "," or '"' in self.text) and used(","):
            return ","
        return "," if self.separator == ";" and not used(".") else "."

    def numbers(self, cells: list[str], place: Callable[[int], str]) -> Floats:
        """The finite numbers in some cells. ``place(k)`` says where cell k is, for the error."""
        with suppress(ValueError):
            values = np.fromiter(map(float, cells), np.float64, len(cells))
            if self.mark == "." and np.isfinite(values).all():
                return values
        values = np.empty(len(cells))
        for k, cell in enumerate(cells):
            try:
                values[k] = number(cell, self.mark)
            except ModelError as error:
                raise ModelError(f"{place(k)}: {error}") from None
        return values

    def numbers_in(self, row: Row, skip: int = 0) -> Floats:
        """The numbers in a row, apart from its first ``skip`` cells."""
        line, cells = row
        return self.numbers(cells[skip:], lambda k: f"line {line}, column {skip + k + 1}")


def _separator(lines: list[str]) -> str:
    """The separator of the last of these lines, which are the least likely to be titles."""
    lines = [re.sub(r'"[^"]*"|\{.*\}', "x", line[:10_000]) for line in lines[len(lines) // 3 :]]

    def usual(pattern: str) -> bool:
        return 2 * sum(re.search(pattern, line) is not None for line in lines) >= len(lines)

    if usual(";"):
        return ";"
    spaced = any(re.search(r"(?:^|\t)[-+]?[\d.]+ +[-+]?[\d.,]+(?:\s|$)", line) for line in lines)
    aligned = all(re.search(r"\d\t\t+[-+\d]", line) for line in lines)
    if usual("(?<!,)\t") and not spaced and not aligned:
        return "\t"
    words = [line.split() for line in lines]
    decimal_commas = any(len(line) > 1 for line in words) and all(
        is_number(word) and not word.endswith(",") for line in words for word in line if "," in word
    )
    if usual(r"\|"):
        return "|"
    return "," if usual(",") and not decimal_commas else " "


def _below_titles(table: Table) -> Table:
    """Skip the titles, and take the row that names the columns as the header."""
    rows = [cells for _, cells in table.head]
    count = _preamble(rows, table.separator)
    body, header = rows[count:], None
    filled = max(sum(map(bool, cells)) for cells in body)
    if count:
        line, names = table.head[count - 1]
        table = table.below(line)
        # R leaves out the corner, and the last columns may be empty or those of a triangle.
        extra = len(names) - max(map(len, body))
        alone = sum(map(bool, names)) == 1
        widening = len(body) > 2 and all(len(a) < len(b) for a, b in pairwise(body))
        fits = extra in (-1, 0) or (extra > 0 and (widening or table.separator != " "))
        if fits and (not alone or filled == 1 or (filled == 2 and not extra)):
            header = line, names
            body.append(names)
    indents = {next(k for k, cell in enumerate(cells) if cell) for cells in body}
    # Without a header, uneven indents are a triangle, and its empty first column counts.
    margin = min(indents) if header or (len(indents) == 1 and filled > 1) else 0
    return replace(table, margin=margin, header=header and (header[0], header[1][margin:]))


def _preamble(rows: list[list[str]], separator: str) -> int:
    """The number of leading rows that are not shaped like the later ones.

    A row of data with one faulty cell must not pass for a title, or it would be dropped.
    """
    sample = rows[-max(1, len(rows) // 2) :]
    texts = median_low(sum(map(is_text, cells)) for cells in sample)
    width = max(map(len, sample))
    filled = max(sum(map(bool, cells)) for cells in sample)
    stubs, shape = {cells[0] for cells in sample}, [is_text(cell) for cell in max(sample, key=len)]

    if separator != " " and texts < filled > 1:
        for k, cells in enumerate(rows[:-1]):
            if any(map(is_number, cells)):
                break
            full = len(cells) == width and sum(map(bool, cells)) >= max(filled - (width > 3), 2)
            if full or stubs <= set(cells[1:]):
                return k + 1

    for k, cells in enumerate(rows[:-1]):
        words, numbers = sum(map(is_text, cells)), list(filter(is_number, cells))
        if not words or (is_number(cells[0]) and words < len(numbers)):
            return k
        if stubs <= set(cells[1:]) and words > texts and all(map(str.isdecimal, numbers)):
            continue  # numbers that name the rows
        if words <= texts and len(cells) <= width and (words + len(numbers) > 1 or filled == 1):
            return k
        if words == texts + 1 and len(cells) == width and numbers:
            return k
        noted = len(cells) > width and separator != " " and any(map(is_number, rows[k + 1]))
        if noted and numbers and list(map(is_text, cells[:width])) == shape:
            return k  # a row of data with a note that the later ones lack
    return len(rows) - 1
