import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest

from evoboost.cli.dataset import read_dataset
from evoboost.cli.options import Roles
from evoboost.cli.schema import Schema, read_new_inputs

ROWS = range(20)
X = [row + 0.5 for row in ROWS]


@pytest.fixture
def dataset_of(table_of):
    def read(columns, separator=",", **roles):
        text = pd.DataFrame(columns).to_csv(index=False, sep=separator)
        return read_dataset(table_of(text), Roles(("y",), **roles))

    return read


def test_identifiers_are_left_out_and_named(dataset_of, capsys):
    columns = {
        "": ROWS,
        "sample": [f"S{row}" for row in ROWS],
        "PatientId": ROWS,
        "lab": "north",
        "year": [2000 + row for row in ROWS],
        "acid": ROWS,
        "sex": ["f", "m"] * 10,
        "y": X,
    }
    assert list(dataset_of(columns).inputs) == ["year", "acid", "sex"]
    said = capsys.readouterr().err
    assert all(name in said for name in ("sample", "PatientId", "lab", "unnamed column 1"))
    kept = dataset_of(columns, text=("sample",), number=("PatientId",), ignore=("YEAR", "acid"))
    assert list(kept.inputs) == ["sample", "PatientId", "sex"]


@pytest.mark.parametrize(
    ("target", "task", "expected"),
    [
        (["None", "mild"] * 10, None, ("classification", {"None", "mild"})),
        (["1", "1.0", "-1", "-1"] * 5, None, ("classification", {"1", "-1"})),
        ([0, 1] * 10, "regression", ("regression", {0, 1})),
        ([0.5, 1] * 10, None, ("regression", {0.5, 1})),
        ([0.5, 1] * 10, "classification", ("classification", {"0.5", "1"})),
        (list(ROWS), None, ("regression", set(ROWS))),
    ],
)
def test_task(dataset_of, target, task, expected):
    dataset = dataset_of({"x": X, "y": target}, task=task)
    assert (dataset.task, set(dataset.target)) == expected


def test_categories_that_look_alike_are_pointed_out(dataset_of, capsys):
    dataset_of({"city": ["Bonn", "BONN", "Ulm", "Ulm"] * 5, "y": X})
    assert "'Bonn' and 'BONN' count as different" in capsys.readouterr().err


def test_rows_without_a_target_are_left_out(dataset_of, capsys):
    dataset = dataset_of({"x": [7, *X], "y": ["-", *X]})
    assert list(dataset.inputs["x"]) == list(dataset.target) == X
    assert "1 row with no target, from row 2" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"x": X, "y": [f"name{row}" for row in ROWS]}, "too many classes"),
        ({"x": X, "y": 1}, "the same in every row"),
        ({"x": 1, "y": X}, "no column is left"),
        ({"x": X[:3], "y": X[:3]}, "at least 10"),
        ({"x": [*X, 1], "y": [*X, sum(X)]}, "row 22, column 'y': this is the sum"),
        ({"x": [1, *X], "y": [sum(X), *X]}, "row 2, column 'y': this is the sum"),
        ({"x": ["A/5", *X[1:]], "y": X}, "row 2, column 'x'.*--text or --ignore"),
        ({"x": X, "z": X}, "no column 'y'; the columns are 'x', 'z'"),
    ],
)
def test_unusable_tables(dataset_of, columns, message):
    with pytest.raises(ValueError, match=message):
        dataset_of(columns)


@pytest.fixture
def schema(dataset_of):
    columns = {
        "day": ["31/01/1970", "01/03/1970"] * 10,
        "code": ["007", "120"] * 10,
        "mass": ["0,5", "1.000"] * 10,
        "y": ROWS,
    }
    notes = dataset_of(columns, separator=";").schema.to_notes()
    return Schema.from_notes(json.loads(json.dumps(notes)))


@pytest.mark.parametrize(
    "text",
    [
        "day;code;mass\n01/02/1970;120;2.000\n",
        "MASS;y;note;code;day\n2.000;oops;x;120;01/02/1970\n",
        "day,code,mass\n1970-02-01,120,2000.000\n",
    ],
)
def test_new_table_is_read_as_at_fit(table_of, schema, text):
    inputs = read_new_inputs(table_of(text, names=["day", "code", "mass"]), schema)
    assert list(inputs) == ["day", "code", "mass"]
    assert list(inputs.iloc[0]) == [pd.Timestamp(1970, 2, 1), "120", 2000]


def test_missing_words_and_spellings_carry_over_from_fit(table_of):
    text = pd.DataFrame({"x": X, "open": ["true", "false"] * 10, "y": X}).to_csv(index=False)
    notes = read_dataset(table_of(text, missing=("-999",)), Roles(("y",))).schema.to_notes()
    schema = Schema.from_notes(json.loads(json.dumps(notes)))
    inputs = read_new_inputs(table_of("x,open\n-999,TRUE\n", names=["x"]), schema)
    assert inputs["x"].isna().all()
    assert list(inputs["open"]) == ["true"]


def test_new_table_that_differs(table_of, schema, capsys):
    def read(text):
        return read_new_inputs(table_of(text, names=["day"]), schema)

    assert read("day;code;mass\n;7;\n").isna().iloc[0].tolist() == [True, False, True]
    assert "row 2, column 'code': '7' is a category that" in capsys.readouterr().err
    with pytest.raises(ValueError, match="no column 'mass'"):
        read("day;code\n1970-02-01;120\n")
    with pytest.raises(ValueError, match="column 'mass': 'heavy' is not a number"):
        read("day;code;mass\n1970-02-01;120;heavy\n")
    with pytest.raises(ValueError, match="pass --decimal"):
        read("day\tcode\tmass\n1970-02-01\t120\t2.000\n")


def test_columns_without_names_must_stay_in_their_places(table_of):
    def table(*columns):
        return table_of(pd.DataFrame(columns).T.to_csv(index=False, header=False), names=["3"])

    a, b, y = np.random.default_rng(0).uniform(size=(3, 20))
    dataset = read_dataset(table(a, b, y), Roles(("3",)))
    assert list(dataset.target) == list(y)
    for new in (table(a, b), table(a, b, y)):
        assert list(read_new_inputs(new, dataset.schema)["2"]) == list(b)
    with pytest.raises(ValueError, match="4 columns without names, but the model's table had 3"):
        read_new_inputs(table(ROWS, a, b, y), dataset.schema)
    schema = read_dataset(table(y, a, b), Roles(("1",), ignore=("3",))).schema
    with pytest.raises(ValueError, match="2 columns without names"):
        read_new_inputs(table(a, b), schema)


def test_percent_cells_are_read_as_the_model_was_fitted(table_of, dataset_of):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A2"] = "x", 0.125
    book.active["A2"].number_format = "0.0%"
    book.save(file := io.BytesIO())
    table = table_of(file.getvalue(), names=["x"])
    from_csv = dataset_of({"x": [f"{x}%" for x in X], "y": X}).schema
    assert list(read_new_inputs(table, from_csv)["x"]) == [12.5]
    saved = {"inputs": [{"name": "x", "kind": "number"}], "targets": ["y"], "categories": {}}
    of_version_0_1 = Schema.from_notes({"table": {**saved, "separator": None}})
    assert list(read_new_inputs(table, of_version_0_1)["x"]) == [0.125]
    with pytest.raises(ValueError, match=r"'12.5%' is not a number"):
        read_new_inputs(table, dataset_of({"x": X, "y": X}).schema)
