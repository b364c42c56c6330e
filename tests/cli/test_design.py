import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evoboost as eb
from evoboost.cli.schema import Schema
from evoboost.tables.kinds import Column


@pytest.fixture
def files(evoboost):
    """A table with one run not yet measured, and a model whose target is named in its notes."""
    rng = np.random.default_rng(0)
    runs = pd.DataFrame(rng.uniform(0, 10, (60, 2)), columns=["fly ash", "heat"])
    runs["mill"] = rng.choice(["ball", "jet", "rod"], 60)
    y = runs["fly ash"] + runs["heat"] + runs["mill"].map({"ball": 0, "jet": 9, "rod": 5})
    runs.assign(strength=y.mask(y.index == 7)).to_csv("runs.csv", index=False)
    inputs = [Column("fly ash", "number"), Column("heat", "number"), Column("mill", "text")]
    schema = Schema(inputs, ["strength"], {"mill": ["ball", "jet", "rod"]}, ",")
    model = eb.EvoBoostRegressor(eb.Ridge()).fit(runs, y.to_numpy())
    eb.save(model, "m.safetensors", notes=schema.to_notes())
    return "m.safetensors runs.csv"


def test_design_prints_a_front_and_draws_it(evoboost, files):
    limits = "--fix heat=4 --bound mill=ball,rod --bound 'fly ash=2:' --constraint 'fly ash <= 8'"
    line = f"design {files} --max strength --min 'fly ash' {limits} --extrapolate --plot front.png"
    status, out, err = evoboost(line)
    front = pd.read_csv(io.StringIO(out))
    assert status == 0 and "Left out 1 row with no target" in err
    assert set(front["heat"]) == {4} and set(front["mill"]) == {"rod"}
    assert (front["fly ash"].min(), front["fly ash"].max()) == pytest.approx((2, 8), abs=0.01)
    np.testing.assert_allclose(front["strength"], front["fly ash"] + 9, atol=0.05)
    assert front["compromise"].sum() == 1 and Path("front.png").read_bytes()[1:4] == b"PNG"
    assert evoboost(line)[::2] == (
        1,
        "Error: front.png: exists; remove it or choose another --plot\n",
    )


def test_suggest_prints_runs_that_aim_at_a_value(evoboost, files):
    status, out, _ = evoboost(f"suggest {files} --aim strength=12 --fix mill=jet --count 2")
    runs = pd.read_csv(io.StringIO(out))
    assert status == 0 and runs["mill"].tolist() == ["jet", "jet"]
    np.testing.assert_allclose(runs["fly ash"] + runs["heat"], 3, atol=0.1)


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("", 2, "Give a goal"),
        ("--max strength --min strength", 2, "twice"),
        ("--max strength --fix heat", 2, "--fix takes a column, = and a value"),
        ("--max strength --bound heat=1-2", 2, "heat=LOW:HIGH"),
        ("--max strenght", 1, "'strenght' is not one of the columns"),
        ("--max strength --plot a.png", 1, "at least two goals"),
    ],
)
def test_a_mistake_is_told(evoboost, files, options, status, message):
    found, out, err = evoboost(f"design {files} {options}")
    assert (found, out) == (status, "") and message in err
