"""The additions that docs/architecture.md shows work as it says."""

import re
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
METHOD, _ERRORS, FUNCTION, _MESSAGE = re.findall(r"^```py\n(.*?)^```", PAGE, re.M | re.S)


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
