"""The additions that docs/architecture.md shows work as it says."""

import json
import os
import re
import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import fitline
from fitline.design.function import Function
from fitline.design.functions import FUNCTIONS
from fitline.methods.method import Method
from fitline.methods.ols import fit_ols
from fitline.methods.problem import Problem
from fitline.registry import METHODS

PAGE = (Path(__file__).parents[1] / "docs" / "architecture.md").read_text(encoding="utf-8")
METHOD, _ERRORS, FUNCTION, _MESSAGE, *APPLICATION = re.findall(
    r"^```py\n(.*?)^```", PAGE, re.M | re.S
)


def test_a_method_is_one_class_and_one_line(homes, monkeypatch, tmp_path):
    names = {"dataclass": dataclass, "replace": replace, "fit_ols": fit_ols, "__name__": __name__}
    names |= {"Method": Method, "Problem": Problem, "Model": fitline.Model}
    exec(METHOD, names)
    monkeypatch.setitem(sys.modules, "fitline.methods.shrunken", SimpleNamespace(**names))
    monkeypatch.setitem(METHODS, "shrunken", "methods.shrunken.Shrunken")
    fitline.fit("price ~ area", homes, method="shrunken", share=0.25).save(tmp_path / "model.json")
    slope = np.polyfit(homes.area, homes.price, 1)[0]
    assert fitline.load(tmp_path / "model.json").coef == pytest.approx(slope / 4)
    with pytest.raises(fitline.FitlineError, match="no use for alpha"):
        fitline.fit("price ~ area", homes, method="shrunken", alpha=1)


def test_a_function_that_learns_is_one_definition(homes, monkeypatch, tmp_path):
    entry = eval("{" + FUNCTION + "}", {"Function": Function, "_": str})
    monkeypatch.setitem(FUNCTIONS, "winsor", entry["winsor"])
    fitline.fit("price ~ winsor(area, 0.1)", homes).save(tmp_path / "model.json")
    line = np.polyfit(homes.area.clip(*homes.area.quantile([0.1, 0.9])), homes.price, 1)
    expected = np.polyval(line, homes.area.quantile(0.9))
    assert fitline.load(tmp_path / "model.json").predict({"area": 900}) == pytest.approx(expected)


def test_a_third_application_is_one_new_folder(cli, tmp_path):
    package = shutil.copytree(Path(fitline.__file__).parent, tmp_path / "fitline")
    (package / "energy").mkdir()
    (package / "energy" / "__init__.py").touch()
    for code in APPLICATION:
        (package / code.split()[1]).write_text(code, encoding="utf-8")
    outside = np.arange(1.0, 26)
    use = 40 + 3 * np.maximum(15.5 - outside, 0)
    np.savetxt(
        tmp_path / "meters.csv", np.c_[outside, use], "%g", ",", header="outside,kwh", comments=""
    )

    def run(words):
        done = cli(*words.split(), cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path)})
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert "The column of outside temperatures." in run("fit --help")
    summary = run("fit meters.csv --target kwh --temperature outside -o model.json")
    assert summary.startswith("outside is the outside temperature.")
    (frosty,) = json.loads(run("predict model.json outside=-4.5 --json"))
    assert frosty["prediction"] == pytest.approx(100)
    assert "frost" in frosty["flags"]
