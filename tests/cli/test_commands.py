import io
import sys
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest

import evoboost as eb
from evoboost.core.checks import DataWarning
from evoboost.recipes.registry import RECIPES

FAST = "--method bp"
# `fit` trains on all rows and on four fifths of them. At this size both are padded to 96 rows, so
# they share their programs, with each other and with tests/recipes/test_auto.py.
ROWS = 96


@pytest.fixture(autouse=True)
def coarse_figures():
    with mpl.rc_context({"savefig.dpi": 20}):
        yield


@pytest.fixture
def rows(evoboost):
    """y is 3x, and 10 more where the code is 007. The file has semicolons and decimal commas."""
    x = np.random.default_rng(0).uniform(size=ROWS).round(4)
    code = np.array(["007", "120"] * (ROWS // 2))
    frame = pd.DataFrame(
        {"id": range(ROWS), "x": x, "code": code, "y": 3 * x + 10 * (code == "007")}
    )
    frame.to_csv("rows.csv", sep=";", decimal=",", index=False)
    return frame


def test_fit_then_predict_another_table(evoboost, rows):
    status, scores, _ = evoboost(f"fit rows.csv --target y --out models/y.eb {FAST}")
    model, baseline = (float(line.split()[-4]) for line in scores.splitlines()[1:])
    assert status == 0
    assert model < 0.1 < 4 < baseline

    Path("new.csv").write_text("note,code,x\n=1+1,120,0.5\n-2,120,0.25\n", encoding="utf-8")
    _, output, _ = evoboost("predict models/y.eb new.csv --keep note --coverage 0.5")
    predicted = pd.read_csv(io.StringIO(output))
    assert list(predicted) == ["note", "y", "y lower", "y upper"]
    assert list(predicted["note"]) == ["'=1+1", "-2"]
    assert list(predicted["y"]) == pytest.approx([1.5, 0.75], abs=0.1)
    Path("new.csv").write_bytes(b'y,code,x\n"a\r=1+1",120,0.5\n')
    _, output, _ = evoboost("predict models/y.eb new.csv --keep y")
    assert output.startswith('y,y predicted\n"a\n=1+1",')
    assert "no --probabilities" in evoboost("predict models/y.eb new.csv --probabilities")[2]
    assert evoboost(f"fit rows.csv --target y --out models/y.eb {FAST}")[0] == 0


def test_the_default_method_fits_and_predicts(evoboost, rows):
    third_input = np.random.default_rng(1).uniform(size=ROWS)  # as wide as in test_auto.py
    rows.assign(w=third_input).to_csv("rows.csv", sep=";", decimal=",", index=False)
    assert evoboost("fit rows.csv --target y --out y.safetensors")[0] == 0
    assert eb.load("y.safetensors").method == "auto"
    Path("new.csv").write_text("code,x,w\n120,0.5,0.5\n007,0.25,0.5\n", encoding="utf-8")
    predicted = pd.read_csv(io.StringIO(evoboost("predict y.safetensors new.csv")[1]))
    assert list(predicted["y"]) == pytest.approx([1.5, 10.75], abs=0.1)


def test_predictions_line_up_with_empty_rows_and_blank_lines(evoboost, rows):
    evoboost(f"fit rows.csv --target y --out y.eb {FAST}")
    Path("new.csv").write_text("code,x\n,\n120,0.5\n\n,\n007,0.25\n,\n", encoding="utf-8")
    output = evoboost("predict y.eb new.csv")[1]
    assert [bool(line) for line in output.splitlines()[1:]] == [1, 1, 0, 1, 1, 1]
    expected = eb.load("y.eb").predict(pd.read_csv("new.csv", dtype={"code": str})[["x", "code"]])
    np.testing.assert_allclose(pd.read_csv(io.StringIO(output))["y"], expected)


def test_codes_missing_words_dates_and_times_keep_their_signal(evoboost):
    rng = np.random.default_rng(0)
    x, doors, day, hour = rng.uniform(size=128), *rng.integers([2, 0, 0], [6, 300, 24], (128, 3)).T
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D")
    frame = pd.DataFrame({"x": x, "doors": doors.astype(str), "day": days})
    frame["time"] = [f"{h}:{m:02}" for h, m in zip(hour, rng.integers(60, size=128), strict=True)]
    frame["y"] = 4 * x + doors + day / 100 + hour / 6
    frame.loc[np.argsort(abs(x - 0.5))[:6], "x"] = -999
    frame.loc[np.argmax(doors == 3), "doors"] = "?"
    frame.to_csv("rows.csv", index=False)
    Path("new.csv").write_text(
        "x,doors,day,time\n0.9,5,2024-01-31,3:30\n-999,2,2024-09-07,18:30\n", encoding="utf-8"
    )
    with pytest.warns(DataWarning, match="'x' holds -999"):
        assert "Times: 'time'" in evoboost(f"fit rows.csv --target y --out y.eb {FAST}")[2]
    with pytest.warns(DataWarning, match="'x' holds -999"):
        predicted = pd.read_csv(io.StringIO(evoboost("predict y.eb new.csv")[1]))
    assert list(predicted["y"]) == pytest.approx([9.4, 9.5], abs=0.4)


def test_classes_come_back_as_they_were_written(evoboost, rows):
    labels = np.where(rows["code"] == "007", "-1", "@risk")
    rows.assign(y=labels).to_csv("rows.csv", index=False)
    _, scores, _ = evoboost(f"fit rows.csv --target y --out y.eb {FAST}")
    model, baseline = (float(line.split()[-3]) for line in scores.splitlines()[1:])
    assert model == 1 and 0.4 <= baseline <= 0.6  # groups of twins are stratified, not rows
    _, output, _ = evoboost("predict y.eb rows.csv --probabilities")
    predicted = pd.read_csv(io.StringIO(output))
    assert list(predicted["y"]) == ["-1", "'@risk"] * (ROWS // 2)
    assert list(predicted["P(-1)"].round()) == [1, 0] * (ROWS // 2)


def test_predict_with_a_model_saved_from_python(evoboost, rows):
    rows = rows.assign(site=1, high=rows["x"] > 0.5, grade=["good"] * (ROWS - 1) + ["average"])
    inputs = rows[["grade", "x", "code", "site", "high"]].astype({"code": "category"})
    inputs.to_csv("rows.csv", index=False)
    model = eb.EvoBoostRegressor(eb.Ridge()).fit(inputs, rows["y"])
    eb.save(model, "y.eb")
    predicted = pd.read_csv(io.StringIO(evoboost("predict y.eb rows.csv")[1]))
    np.testing.assert_allclose(predicted["prediction"], model.predict(inputs))


def test_compare_writes_tables_and_figures(evoboost, rows):
    Path("results").mkdir()
    stale, mine = Path("results/comparison-fitness.png"), Path("results/comparison-notes.md")
    for path in (Path("results/comparison-runs.csv"), stale, mine):
        path.touch()
    options = f"--seeds 2 {FAST} --hidden 10 --baseline linear --metric r"
    status, output, _ = evoboost(f"compare rows.csv --target y --out results {options}")
    summary = pd.read_csv("results/comparison.csv", index_col="method")
    assert status == 0
    assert all(method in output for method in summary.index)
    assert summary["rmse"]["bp"] < 0.1 < 4 < summary["rmse"].iloc[-1]
    assert Path("results/comparison-predictions.png").read_bytes().startswith(b"\x89PNG")
    scores = pd.read_csv("results/comparison-scores.csv", index_col="method")
    assert scores["test_rmse"].equals(summary["rmse"]) and scores["train_rmse"]["bp"] < 0.1
    assert scores["test_r"]["linear"] > 0.999 and "r" in output.splitlines()[0].split()
    figures = {path.stem.removeprefix("comparison-") for path in Path("results").glob("*.pdf")}
    drawn = "comparison convergence predictions samples taylor importances dependence"
    assert figures == set(drawn.split()) and not stale.exists() and mine.exists()


def test_fit_takes_a_users_recipe_and_draws_each_target(evoboost, rows, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setitem(RECIPES, "line", RECIPES["bp"])  # so that the name is removed afterwards
    recipe = "import evoboost as eb\neb.register_recipe('line', lambda request: eb.Ridge())"
    Path("mine.py").write_text(recipe, encoding="utf-8")
    rows.assign(z=1000 * rows["x"]).to_csv("rows.csv", index=False)
    options = "--recipes mine.py --method line --hidden auto --figures figures"
    status, printed, _ = evoboost(f"fit rows.csv --target y --target z --out y.eb {options}")
    scores = pd.read_csv("figures/model-scores.csv", index_col=["target", "method"])["test_rmse"]
    assert status == 0 and len(printed.splitlines()) == 5
    assert scores["z", "baseline (mean)"] > 200 > 10 > scores["y", "baseline (mean)"]
    assert scores["z", "line"] < 1 and Path("figures/model-dependence-target2.png").exists()


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("fit rows.csv --target y --out ./rows.csv", 1, "this is the input table"),
        ("fit rows.csv --target y --out notes", 1, "exists and is not a model"),
        ("fit rows.csv --target y --out notes.txt/y.eb", 1, "cannot write there"),
        ("fit rows.csv --target y --out y.xlsx", 1, "Name it y.safetensors"),
        ("fit rows.csv --target y --out y.CSV", 1, "safetensors, not .CSV"),
        ("compare comparison.csv --target y --out .", 1, "this is the input table"),
        ("compare rows.csv --target y --out .", 1, "exists, not from a comparison"),
        ("compare rows.csv --target y --out a --recipes absent.py", 1, "absent.py: no such file"),
        ("compare rows.csv --target y --out a --metric auc", 1, "Unknown metric 'auc'"),
        ("compare rows.csv --target y --out a --method svr --hidden 3", 1, "--hidden is for"),
        ("compare rows.csv --target y --out a --hidden 0", 2, "--hidden"),
        ("fit rows.csv --target y --out y.eb --figures notes.txt/a", 1, "cannot write there"),
        ("fit absent.csv --target y --out y.eb", 1, "absent.csv: No such file"),
        ("fit rows.csv --target z --out y.eb", 1, "no column 'z'"),
        ("fit rows.csv --target y --out y.eb --method nope", 1, "ga-bp"),
        ("fit rows.csv --out y.eb", 2, "--target"),
        ("predict notes.txt rows.csv", 1, "not an evoboost model"),
        ("forecast rows.csv --target y --steps 0", 2, "--steps"),
    ],
)
def test_mistakes_end_in_one_line_and_change_no_file(evoboost, rows, line, status, message):
    Path("notes.txt").write_bytes(b"mine")
    Path("notes").write_bytes(b"mine")
    Path("comparison.csv").write_bytes(Path("rows.csv").read_bytes())
    before = {path: path.read_bytes() for path in Path().iterdir()}
    actual, output, said = evoboost(line)
    assert (actual, output) == (status, "")
    assert said.splitlines()[-1].startswith("Error: ")
    assert message in said.splitlines()[-1]
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_group_keeps_a_batch_on_one_side_and_is_no_input(evoboost):
    rng, batch = np.random.default_rng(0), np.arange(ROWS) // 4
    x = rng.normal(size=(24, 3))[batch] + rng.normal(0, 0.2, (ROWS, 3))
    frame = pd.DataFrame(x, columns=["a", "b", "c"])
    frame = frame.assign(batch=batch, y=rng.normal(size=24)[batch])
    frame.to_csv("batches.csv", index=False)
    _, scores, said = evoboost("fit batches.csv --target y --group batch --effort 1 --out y.eb")
    model, baseline = (float(line.split()[-4]) for line in scores.splitlines()[1:])
    assert "Groups by 'batch': 24" in said and model > 0.8 * baseline
    assert list(eb.load("y.eb").feature_names_in_) == ["a", "b", "c"]
    frame.assign(batch=frame.batch.mask(frame.index == 5)).to_csv("batches.csv", index=False)
    assert "row 7" in evoboost("compare batches.csv --target y --group batch --out study")[2]


def test_dated_rows_are_scored_on_the_newest(evoboost, rows):
    rows.assign(id=pd.date_range("2024-01-01", periods=ROWS)[::-1]).to_csv("days.csv", index=False)
    assert "the newest 20 rows" in evoboost("fit days.csv --target y --out y.eb --method elm")[2]


def test_wild_and_unlike_rows_are_named_as_the_spreadsheet_numbers_them(evoboost, rows):
    rows.assign(y=rows.y.mask(rows.id % 50 == 8, 4000.5 + 999 * rows.id)).to_csv(
        "wild.csv", index=False
    )
    with pytest.warns(DataWarning, match="rows 10, 60, where the target"):
        scores = evoboost(f"fit wild.csv --target y --out y.eb {FAST}")[1]
    assert float(scores.splitlines()[1].split()[-4]) < 0.1
    Path("new.csv").write_text("code,x\n120,0.5\n120,54\n007,\n", encoding="utf-8")
    assert "was fitted to: rows 3, 4." in evoboost("predict y.eb new.csv")[2]
