"""Everything that a saved model says, as plain data that can be stored and compared."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fitline
from fitline.spelling import as_flag, spelling

SAVED = Path(__file__).with_name("models")
EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
# Lines of a summary that were reworded after the files were pinned. `to_dict` has their figures.
REWORDED = re.compile(
    r"Warning: |Typical error: |Levels with under 5 |The median error |On \d+ rows"
    r"|More (is )?never |A market index|An index over time|Codes, |Screened out as |You overruled "
    r"|Rows that screening would|Chosen (by|from) "
)


def new_rows(model):
    """Forty rows of the examples with this model's columns. The last three are awkward."""
    name = {"sales": "weekly_simulated"}.get(model.target, "sales_simulated")
    rows = pd.read_csv(EXAMPLES / f"{name}.csv").tail(40).reset_index(drop=True)
    if model.target == "price":
        rows["street"] = [f"street {number}" for number in range(40)]
        rows.loc[37, "area"], rows.loc[38, "age"], rows.loc[39, "district"] = 900, np.nan, "Moon"
    return rows


@spelling(as_flag)  # as the release spelled options everywhere
def said_by(model):
    rows = new_rows(model)
    said = {
        "to_dict": model.to_dict(),
        "summary": str(model).splitlines(),
        "intervals": model.predict_interval(rows.tail(6), 0.9).to_list(),
    }
    try:
        updated = model.update(rows[:37])
    except fitline.FitlineError:
        return said | {"update": None}
    kept = ("intercept", "coefficients", "std_errors", "r2", "rows_used")
    return said | {"update": {key: updated.to_dict()[key] for key in kept}}


def lasting(said):
    """Without the warnings and the reworded lines, which a later release may put otherwise."""
    lines = (line for line in said["summary"] if line and not REWORDED.match(line))
    summary = sorted(line for line in lines if not line.startswith("The rows are taken for"))
    return said | {"summary": summary, "to_dict": said["to_dict"] | {"warnings": None}}


def assert_holds(now, pinned, where="model", tolerance=1e-6):
    """Every pinned key is still there with its value. Later releases may add keys."""
    if isinstance(pinned, dict):
        for key, value in pinned.items():
            assert_holds(now[key], value, f"{where}.{key}", tolerance)
    elif isinstance(pinned, list):
        assert len(now) == len(pinned), where
        for index, (ours, theirs) in enumerate(zip(now, pinned, strict=True)):
            assert_holds(ours, theirs, f"{where}[{index}]", tolerance)
    else:
        expected = pytest.approx(pinned, tolerance) if isinstance(pinned, float) else pinned
        assert now == expected, where
