from pathlib import Path

import numpy as np
import openpyxl


def test_an_export_has_the_tables_names_units_and_codes(evoboost):
    rows = np.random.default_rng(0).uniform(1, 9, (96, 2)).round(2)  # as in test_commands.py
    lines = [f"{a}%,{b},{'high' if a > b else 'low'}" for a, b in rows]
    Path("mixes.csv").write_text("\n".join(["ash,age,grade", *lines]))
    fit = "fit mixes.csv --target grade --method bp --missing -1 --out m.safetensors"
    assert evoboost(fit)[0] == 0
    assert evoboost("export m.safetensors --out new/grade.m")[0] == 0
    function = Path("new/grade.m").read_text()
    assert "'ash': number, in '%'" in function and "u(ismember(u, [-1])) = NaN;" in function
    assert evoboost("export m.safetensors --out m.xlsx") == (0, "", "Exported as m.xlsx.\n")
    sheet = openpyxl.load_workbook("m.xlsx")["Predict"]
    assert [cell.value for cell in sheet[1][:5]] == ["ash", "age", "grade", "P(high)", "P(low)"]
    assert sheet["A2"].number_format == "0.00%" and "A2*100" in sheet["F2"].value
    status, _, said = evoboost("export m.safetensors --out mixes.csv")
    assert status == 1 and "must end in" in said
    for refused in ("later/m.csv", "later/my-model.m"):
        assert evoboost(f"export m.safetensors --out {refused}")[0] == 1
    assert not Path("later").exists()
