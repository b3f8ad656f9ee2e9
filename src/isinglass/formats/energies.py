"""Files that hold an energy, whose weight is exp(-energy): qbsolv, dimod's COO and its JSON."""

import json
import re
from typing import IO, Any

import numpy as np

from isinglass.core.arguments import finite
from isinglass.core.couplings import Couplings
from isinglass.core.errors import ModelError
from isinglass.core.limits import require_size
from isinglass.core.matrices import as_floats, as_labels, require_finite
from isinglass.core.model import Model
from isinglass.core.types import Array, Labels
from isinglass.core.words import counted
from isinglass.formats.entries import Entries, counts, in_blocks, write_entries
from isinglass.formats.table import Table

VARTYPE = re.compile(r"(?im)^[ \t]*#.*?vartype\s*[:=]\s*(?:Vartype\.)?(\S+)")


def _model(J: Couplings, linear: Any, offset: float, labels: Labels | None, binary: bool) -> Model:
    build = Model.from_binary if binary else Model
    return build(J.scaled(-1), -linear, offset=0.0 - offset, labels=labels)


def _from_entries(entries: Entries, binary: bool) -> Model:
    """``i i`` is a linear term, and ``i j`` adds to ``j i``."""
    matrix = entries.directed()
    J = Couplings.of(matrix + matrix.T).without_diagonal()
    return _model(J, matrix.diagonal(), 0.0, entries.labels, binary)


def read_qubo(text: str) -> Model:
    """``p qubo topology n diagonals couplers``, then ``i j value`` with variables from 0."""
    table = Table(text, comment="c|C|#")
    form = "p qubo topology variables diagonals couplers"
    if not table.head or len((header := table.head[0])[1]) != 6 or header[1][0] != "p":
        raise ModelError(f"a qbsolv file starts with '{form}'")
    n, diagonals, couplers = counts(header, header[1][3:], form)
    require_size(n)
    entries = Entries.read(table.below(header[0]), (0, 1), 2, 3)
    entries.require_count(diagonals + couplers)
    return _from_entries(entries.among(range(n)), binary=True)


def write_qubo(model: Model, stream: IO[bytes]) -> None:
    pairs, linear, _ = model.polynomial()
    i, j, values = pairs.edges()
    sites = np.arange(model.n)
    stream.write(f"p qubo 0 {model.n} {model.n} {len(values)}\n".encode())
    write_entries(stream, "{} {} {}\n", sites, sites, -linear)
    write_entries(stream, "{} {} {}\n", i, j, -values)


def read_coo(text: str, binary: bool) -> Model:
    """``# vartype=SPIN`` or ``BINARY``, then ``i j value``."""
    if stated := VARTYPE.search(text[:10_000]):
        binary = _is_binary(stated[1])
    elif not binary:
        raise ModelError(
            "no line '# vartype=SPIN' or '# vartype=BINARY' says what the variables are. Add one, "
            "or give binary for 0/1 variables, or the format 'edges' and energy for spins"
        )
    entries = Entries.read(Table(text), (0, 1), 2, 3)
    entries.require_numbers()
    return _from_entries(entries.as_listed(), binary)


def write_coo(model: Model, stream: IO[bytes]) -> None:
    pairs, linear, _ = model.polynomial()
    i, j, values = pairs.edges()
    numbered = all(type(label) is int and 0 <= label < 2**53 for label in model.labels)
    labels = np.array(model.labels, np.int64) if numbered else np.arange(model.n)
    stream.write(f"# vartype={_vartype(model)}\n".encode())
    for columns in ((labels, labels, linear), (labels[i], labels[j], values)):
        for block in in_blocks(*columns):  # dimod skips, in silence, a number with an exponent
            lines = (
                f"{a} {b} {np.format_float_positional(0 - v, trim='0')}\n" for a, b, v in block
            )
            stream.write("".join(lines).encode())


def read_json(text: str) -> Model:
    """What ``BinaryQuadraticModel.to_serializable`` gives. dimod need not be installed."""
    try:
        bqm = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ModelError(f"this is not valid JSON: {error}") from error
    if not isinstance(bqm, dict) or bqm.get("type") != "BinaryQuadraticModel":
        raise ModelError(
            "the JSON is not a dimod BinaryQuadraticModel. To load a result again, save it as .npz"
        )
    try:
        if (schema := bqm["version"]["bqm_schema"]).split(".")[0] not in ("2", "3"):
            raise ModelError(f"the model has bqm_schema {schema}, and only 2 and 3 are read")
        n = len(bqm["variable_labels"])
        labels = as_labels(map(_label, bqm["variable_labels"]), n)
        i, j = (_positions(bqm, key, n) for key in ("quadratic_head", "quadratic_tail"))
        values, linear = (_biases(bqm, key) for key in ("quadratic_biases", "linear_biases"))
        if not len(i) == len(j) == len(values) or (i == j).any():
            raise ModelError(
                "quadratic_head, _tail and _biases do not list pairs with their values"
            )
        J = Couplings.from_edges(n, i, j, values)
        return _model(
            J,
            linear,
            finite(bqm["offset"], "offset"),
            labels,
            _is_binary(str(bqm["variable_type"])),
        )
    except KeyError as error:
        raise ModelError(f"the model has no entry {error}") from None
    except (TypeError, AttributeError) as error:
        raise ModelError(f"the model has an entry of the wrong type: {error}") from error


def write_json(model: Model, stream: IO[bytes]) -> None:
    pairs, linear, constant = model.polynomial()
    i, j, values = pairs.edges()
    bqm = {
        "type": "BinaryQuadraticModel",
        "version": {"bqm_schema": "3.0.0"},
        "use_bytes": False,
        "index_type": "int32",
        "bias_type": "float64",
        "num_variables": model.n,
        "num_interactions": len(values),
        "variable_labels": list(model.labels),
        "variable_type": _vartype(model),
        "offset": 0 - constant,
        "info": {},
        "linear_biases": (0 - linear).tolist(),
        "quadratic_biases": (-values).tolist(),
        "quadratic_head": i.tolist(),
        "quadratic_tail": j.tolist(),
    }
    stream.write(json.dumps(bqm, default=str).encode() + b"\n")


def _label(value: Any) -> Any:
    return tuple(map(_label, value)) if isinstance(value, list) else value


def _biases(bqm: dict[str, Any], key: str) -> Array:
    values: Array = as_floats(bqm[key], key).ravel()
    require_finite(values, key)
    return values


def _positions(bqm: dict[str, Any], key: str, n: int) -> Array:
    values = _biases(bqm, key)
    if (wrong := ~np.isin(values, np.arange(n))).any():
        raise ModelError(
            f"{key} holds {values[wrong][0]:g}, but the model has {counted(n, 'variable')}"
        )
    return values


def _is_binary(vartype: str) -> bool:
    if vartype.upper() not in ("SPIN", "BINARY"):
        raise ModelError(f"the vartype must be SPIN or BINARY, not {vartype!r}")
    return vartype.upper() == "BINARY"


def _vartype(model: Model) -> str:
    return "BINARY" if model.binary else "SPIN"
