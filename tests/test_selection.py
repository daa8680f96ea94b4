"""Searches among terms, against trying every subset."""

from itertools import combinations

import numpy as np
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st

import fitline


def correlated(seed, count=60, width=7):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, width)) @ rng.normal(size=(width, width))
    return x, x[:, :3] @ [1, -1, 0.5] + 2 * rng.normal(size=count)


def r2(x, y, columns):
    terms = np.column_stack([np.ones(len(y)), x[:, list(columns)]])
    return 1 - np.var(y - terms @ np.linalg.lstsq(terms, y)[0]) / np.var(y)


def path(x, y, method):
    return {s.df: s.r2 for s in reversed(fitline.fit(x, y, method=method).details.path)}


@given(st.integers(0, 999), st.booleans())
def test_the_best_subsets_are_the_best_of_all(seed, with_total):
    x, y = correlated(seed)
    if with_total:
        x[:, 6] = x[:, 0] - x[:, 1]
    found = path(x, y, "subsets")
    for size in range(7):
        most = max(r2(x, y, columns) for columns in combinations(range(7), size))
        assert found[size] == pytest.approx(most, abs=1e-9)


@given(st.integers(0, 999))
def test_steps_are_greedy(seed):
    x, y = correlated(seed)
    forward, backward = path(x, y, "forward"), path(x, y, "backward")
    grown, shrunk = set(), set(range(7))
    for size in range(1, 8):
        grown = max((grown | {c} for c in set(range(7)) - grown), key=lambda s: r2(x, y, s))
        shrunk = max((shrunk - {c} for c in shrunk), key=lambda s: r2(x, y, s))
        assert forward[size] == pytest.approx(r2(x, y, grown), abs=1e-9)
        assert backward[7 - size] == pytest.approx(r2(x, y, shrunk), abs=1e-9)


@pytest.mark.parametrize("criterion", ["aic", "bic", "cv"])
@pytest.mark.parametrize("method", ["forward", "backward", "subsets"])
def test_the_chosen_model_is_least_squares_without_p_values(homes, method, criterion, tmp_path):
    model = fitline.fit(homes, "price", features=["area", "age", "district", "agent"],
                        method=method, criterion=criterion)  # fmt: skip
    peer = smf.ols("price ~ area + age + district", homes).fit()
    model.save(tmp_path / "model.json")
    model = fitline.load(tmp_path / "model.json")
    np.testing.assert_allclose(model.predict(homes[["area", "age", "district"]]), peer.fittedvalues)
    assert (model.inference, model.details.dropped) == (None, ("agent",))
    assert "p_values" not in model.to_dict()
    step = next(s for s in model.to_dict()["selection"]["path"] if s["df"] == 5)
    assert [step["aic"], step["bic"]] == pytest.approx([peer.aic, peer.bic])


@pytest.mark.parametrize("method", ["forward", "backward", "subsets"])
def test_a_product_comes_only_with_its_factors(homes, method):
    homes["price"] += homes.age * homes.w * 9
    for step in fitline.fit("price ~ age * w + area", homes, method=method).details.path:
        assert "age:w" not in step.terms or {"age", "w"} <= set(step.terms)


def test_intervals_hold_after_picking_among_noise():
    rng, covered = np.random.default_rng(0), []
    for _run in range(20):
        x, y = rng.normal(size=(1080, 30)), rng.normal(size=1080)
        band = fitline.fit(x[:80], y[:80], method="forward", criterion="aic").predict_interval(
            x[80:]
        )
        covered.append(np.mean((band.lower < y[80:]) & (y[80:] < band.upper)))
    assert 0.92 < np.mean(covered) < 0.98


def test_too_many_terms_are_refused():
    with pytest.raises(fitline.FitlineError, match=r"too many subsets.*forward"):
        fitline.fit(*correlated(0, 200, 50), method="subsets")
