"""Results as tables: CSV, xlsx, JSON, pandas, HTML and ArviZ."""

import csv
import json

import numpy as np
import openpyxl
import pytest

from isinglass import Model, TooLarge
from isinglass.core.results import Cut, Draws, GroundState, LogZ, Marginals
from isinglass.formats import read_states, save, to_json

LABELS = ("=1+1", "<b>", "@x", (0, 1))
STATES = np.int8([[1, -1, 1, 1], [-1, -1, 1, -1], [1, 1, -1, -1]])
DRAWS = Draws(STATES, LABELS, False, "exact", "enumeration")
MEANS = Marginals(np.array([0.1 + 0.2, 0, -1, 1]), np.zeros(4), LABELS, False, "exact", "m")


def rows_in(path):
    return list(csv.reader(path.read_text().splitlines()))


@pytest.mark.parametrize("name", ["d.npz", "d.csv", "d.tsv.gz", "d.xlsx"])
def test_saved_draws_are_matched_by_label(tmp_path, name):
    save(DRAWS, tmp_path / name)
    assert np.array_equal(read_states(tmp_path / name, LABELS[::-1]), STATES[:, ::-1])


@pytest.mark.parametrize("name", ["best.npz", "best.csv"])
def test_a_saved_ground_state_or_cut_is_one_state(tmp_path, name):
    side = np.int8([0, 0, 1, 0])
    for result in (
        GroundState(side, 0, True, LABELS, True, "m"),
        Cut(0, side, 0, True, LABELS, "m"),
    ):
        save(result, tmp_path / name)
        assert read_states(tmp_path / name, LABELS[::-1]).tolist() == [[0, 1, 0, 0]]


def test_a_header_of_zero_and_one_is_no_draw(tmp_path):
    save(Draws(np.int8([[1, 1]]), range(2), True, "exact", "m"), tmp_path / "d.csv")
    assert read_states(tmp_path / "d.csv").tolist() == [[1, 1]]


def test_numpy_opens_saved_draws(tmp_path):
    save(Draws(STATES, range(1, 5), False, "exact", "m"), tmp_path / "d.npz")
    with np.load(tmp_path / "d.npz") as arrays:
        assert np.array_equal(arrays["states"], STATES)
        assert arrays["labels"].tolist() == [1, 2, 3, 4]


def test_labels_stay_text_and_numbers_keep_every_digit(tmp_path):
    save(MEANS, tmp_path / "m.csv")
    assert rows_in(tmp_path / "m.csv")[:2] == [
        ["label", "mean", "error"],
        ["'=1+1", "0.30000000000000004", "0"],
    ]
    save(MEANS, tmp_path / "m.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "m.xlsx").active
    assert (sheet["A2"].value, sheet["A2"].data_type, sheet["B2"].value) == ("=1+1", "s", 0.1 + 0.2)
    for result in (MEANS, DRAWS):
        assert "&lt;b&gt;" in result._repr_html_() and "<b>" not in result._repr_html_()


def test_a_scalar_result_is_one_row_and_strict_json(tmp_path):
    result = LogZ(1.5, -np.inf, np.nan, "heuristic", "anneal", bounds=np.array([0, np.inf]))
    save(result, tmp_path / "z.csv")
    row = dict(zip(*rows_in(tmp_path / "z.csv"), strict=True))
    assert (row["value"], row["method"]) == ("1.5", "anneal")
    parsed = json.loads(to_json(result), parse_constant=pytest.fail)
    assert (parsed["low"], parsed["high"], parsed["bounds"]) == ("-Infinity", None, [0, "Infinity"])
    save(DRAWS, tmp_path / "d.json")
    parsed = json.loads((tmp_path / "d.json").read_text())
    assert (parsed["states"], parsed["labels"][3]) == (STATES.tolist(), [0, 1])


def test_too_wide_for_a_workbook(tmp_path):
    wide = Draws(np.ones((11, 20_000), np.int8), range(20_000), False, "exact", "m")
    with pytest.raises(TooLarge, match="xlsx limit"):
        save(wide, tmp_path / "d.xlsx")
    assert len(wide._repr_html_()) < 5000


def test_data_frames_carry_the_labels():
    model = Model(np.zeros((4, 4)), [1, 2, 4, 8], labels=LABELS)
    assert np.array_equal(model.log_weight(DRAWS.to_pandas()), STATES @ [1, 2, 4, 8])
    assert MEANS.to_pandas()["mean"].to_dict() == dict(zip(LABELS, MEANS.mean, strict=True))


def test_pairs_follow_the_variables():
    pairs = {"pairs": np.array([[0, 2]]), "pair_mean": np.ones(1), "pair_error": np.zeros(1)}
    columns = Marginals(**MEANS.to_dict() | pairs).columns()
    assert [column[-1] for column in columns.values()] == ["=1+1", "@x", 1, 0]


def test_labels_that_print_alike_keep_their_columns():
    assert list(Draws(STATES[:, :2], (1, "1"), False, "exact", "m").columns()) == ["1", "'1'"]


def test_arviz_gets_each_chain_in_order():
    pytest.importorskip("arviz")
    states = np.random.default_rng(0).choice(np.int8([-1, 1]), (21, 4))
    posterior = Draws(states, LABELS, False, "heuristic", "m", chains=2).to_arviz().posterior
    assert np.array_equal(posterior["state"].sel(chain=1, spin="<b>"), states[1::2, 1])
    assert np.array_equal(posterior["magnetisation"][0], states[:20:2].mean(axis=1))
