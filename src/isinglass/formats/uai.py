"""UAI files: products of tables over one or two binary variables, and their evidence."""

import itertools
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import IO, Any

import numpy as np

from isinglass.core.couplings import Couplings
from isinglass.core.errors import ModelError
from isinglass.core.limits import require_memory
from isinglass.core.model import Model
from isinglass.core.types import Array, Floats
from isinglass.core.words import counted
from isinglass.formats.cells import digits
from isinglass.formats.entries import in_blocks, write_entries

_FREE = -1


class _Numbers:
    """The numbers of a file in which line ends mean nothing, and the way back to their lines."""

    def __init__(self, text: str, skip: int = 0) -> None:
        require_memory(20 * len(text), "reading the tables")
        self._text, self._skip = re.sub("#.*", "", text), skip
        words = self._text.split()[skip:]
        remaining = iter(words)
        try:
            self.values = np.fromiter(map(float, remaining), np.float64, len(words))
        except ValueError:
            k = len(words) - len(list(remaining)) - 1
            raise self.error(k, f"{words[k][:40]!r} is not a number") from None

    def error(self, k: int, message: str) -> ModelError:
        word = next(itertools.islice(re.finditer(r"\S+", self._text), k + self._skip, None))
        line = self._text.count("\n", 0, word.start()) + 1
        return ModelError(f"line {line}: {message}")

    def need(self, count: int, what: str) -> None:
        if count > len(self.values):
            line = self._text.rstrip().count("\n") + 1
            raise ModelError(f"the file ends on line {line}, before the end of {what}")

    def count(self, k: int, what: str) -> int:
        self.need(k + 1, what)
        if not (self.values[k] >= 0 and self.values[k].is_integer()):
            raise self.error(k, f"{self.values[k]:g} cannot be {what}")
        return int(self.values[k])

    def refuse(self, places: Array, wrong: Array, message: str, noun: str = "") -> None:
        """Raise for the first of ``places`` that is wrong. Its number fills the message."""
        if wrong.any():
            k = int(places[wrong][0])
            value = self.values[k]
            found = counted(int(value), noun) if noun and value.is_integer() else f"{value:g}"
            raise self.error(k, message.format(found))


def read(text: str, evidence: Mapping[Any, Any]) -> tuple[Model, dict[int, int]]:
    """A 0/1 model, and the clamp under which it agrees with the tables.

    The clamp holds the evidence, and whatever the zeros in the tables then force.
    """
    if not re.match(r"(?:\s|#.*)*+(?i:MARKOV|BAYES)\s", text):
        raise ModelError("a UAI file starts with MARKOV or BAYES")
    numbers = _Numbers(text, skip=1)
    n, scopes, places = _layout(numbers)
    tables = numbers.values[places]
    numbers.refuse(places, ~np.isfinite(tables) | (tables < 0), "a table cannot hold {}")

    fixed = np.full(n + 1, _FREE)
    fixed[n] = 0
    for variable, value in evidence.items():
        if variable not in range(n) or value not in (0, 1):
            raise ModelError(
                f"the evidence sets variable {variable!r} to {value!r}, but the variables are "
                f"0 to {n - 1} and their values 0 or 1"
            )
        fixed[int(variable)] = value
    _follow_zeros(scopes, tables, fixed)
    places = _given(places, fixed[scopes])
    tables = numbers.values[places]
    numbers.refuse(
        places,
        tables == 0,
        "this table has a zero that no clamp explains. It forbids states, and an Ising model "
        "gives every state a positive weight",
    )
    clamp = {i: int(fixed[i]) for i in np.flatnonzero(fixed[:n] != _FREE).tolist()}
    return _model(n, scopes, np.log(tables)), clamp


def _layout(numbers: _Numbers) -> tuple[int, Array, Array]:
    """n, each factor's two variables, and the places of its 2 x 2 table among the numbers.

    A factor over fewer variables is padded with variable n, on which it does not depend.
    """
    values = numbers.values
    n = numbers.count(0, "the number of variables")
    numbers.need(n + 1, f"the sizes of its {counted(n, 'variable')}")
    sizes = np.arange(1, n + 1)
    numbers.refuse(sizes, values[sizes] != 2, "a variable has {}; an Ising model's have 2", "value")
    factors = numbers.count(n + 1, "the number of factors")
    numbers.need(n + 2 + factors, f"its {counted(factors, 'scope')}")

    starts, k = [], n + 2
    listed = values[: k + 3 * factors].tolist()
    for _ in range(factors):
        if k >= len(listed) or listed[k] not in (2, 1, 0):
            size = numbers.count(k, "the size of a scope")
            raise numbers.error(k, f"a factor joins {size} variables; an Ising model's join 2")
        starts.append(k)
        k += int(listed[k]) + 1
    first = np.array(starts, np.int64)
    arity = values[first].astype(np.int64)
    ends = k + np.cumsum(1 + 2**arity)
    heads = ends - 1 - 2**arity
    present = heads[heads < len(values)]
    wrong = values[present] != 2 ** arity[: len(present)]
    numbers.refuse(present, wrong, "a table of size {} does not fit its scope")
    end = int(ends[-1]) if factors else k
    numbers.need(end, f"its {counted(factors, 'table')}")
    if end < len(values):
        raise numbers.error(end, f"more numbers follow the {counted(factors, 'table')}")

    used = np.arange(2) < arity[:, None]
    slots = (first[:, None] + 1 + np.arange(2))[used]
    numbers.refuse(slots, ~np.isin(values[slots], np.arange(n)), "there is no variable {}")
    scopes = np.full((factors, 2), n)
    scopes[used] = values[slots]
    # The last variable changes fastest. One that is named twice reads the table's diagonal.
    twice = used[:, 1] & (scopes[:, 0] == scopes[:, 1])
    scopes[twice, 1] = n
    steps = np.array([[[0, 0], [0, 0]], [[0, 0], [1, 1]], [[0, 1], [2, 3]], [[0, 0], [3, 3]]])
    return n, scopes, heads[:, None, None] + 1 + steps[arity + twice]


def _given(tables: Array, values: Array) -> Array:
    """The tables with the row or column of each fixed variable's value copied over the other."""
    picks = np.where(values[:, :, None] == _FREE, np.arange(2), values[:, :, None])
    return tables[np.arange(len(tables))[:, None, None], picks[:, 0, :, None], picks[:, 1, None, :]]


def _follow_zeros(scopes: Array, tables: Floats, fixed: Array) -> None:
    """Fix every variable to which the zeros, and the variables fixed so far, leave one value."""
    pending = np.flatnonzero((tables == 0).any(axis=(1, 2))).tolist()
    touching = defaultdict(list)
    for k in pending:
        for variable in scopes[k].tolist():
            touching[variable].append(k)
    while pending:
        k = pending.pop()
        allowed = _given(tables[k : k + 1], fixed[scopes[k : k + 1]])[0] > 0
        for variable, left in zip(scopes[k], (allowed.any(1), allowed.any(0)), strict=True):
            if left.sum() == 1:
                fixed[variable] = left.argmax()
                pending += touching[variable]


def _model(n: int, scopes: Array, logs: Floats) -> Model:
    """log T(s, t) = c + a s + b t + J s t, summed over the tables."""
    (low_low, low_high), (high_low, high_high) = np.moveaxis(logs, 0, -1) / 4
    # Grouped so that a term in a variable on which the table does not depend is exactly zero.
    a = (high_high - low_high) + (high_low - low_low)
    b = (high_high - high_low) + (low_high - low_low)
    J = (high_high - high_low) - (low_high - low_low)
    h = np.bincount(scopes[:, 0], a, n + 1) + np.bincount(scopes[:, 1], b, n + 1)
    i, j = scopes[J != 0].T
    couplings = Couplings.from_edges(n, i, j, J[J != 0])
    return Model(couplings, h[:n], offset=float(logs.sum() / 4)).as_binary()


def write(model: Model, stream: IO[bytes]) -> None:
    """One table per variable and one per coupling. The former share the offset."""
    i, j, J = model.J.edges()
    sites, share = np.arange(model.n), model.constant / max(model.n, 1)
    with np.errstate(over="ignore"):
        singles, pairs = np.exp([share - model.h, share + model.h]), np.exp([J, -J])
    stream.write(f"MARKOV\n{model.n}\n{' '.join('2' * model.n)}\n{model.n + len(J)}\n".encode())
    write_entries(stream, "1 {}\n", sites, sites, sites)
    write_entries(stream, "2 {} {}\n", i, j, J)
    for form, tables in (("\n2\n{0} {1}\n", singles), ("\n4\n{0} {1}\n{1} {0}\n", pairs)):
        for block in in_blocks(*tables):
            stream.write("".join(form.format(*map(digits, row)) for row in block).encode())


def read_evidence(text: str) -> dict[int, int]:
    """{variable: value} from an .evid file, with or without a leading count of 1 case."""
    numbers = _Numbers(text)
    listed = [numbers.count(k, "a count, variable or value") for k in range(len(numbers.values))]
    if len(listed) % 2 == 0 and listed[:1] == [1]:
        listed = listed[1:]
    if not listed or len(listed) != 1 + 2 * listed[0]:
        raise ModelError(
            "evidence is one case: a count, then that many pairs of a variable and its value. "
            f"The file has {counted(len(listed), 'number')}"
        )
    evidence: dict[int, int] = {}
    for variable, value in zip(listed[1::2], listed[2::2], strict=True):
        if evidence.setdefault(variable, value) != value:
            raise ModelError(f"variable {variable} is given two values")
    return evidence
