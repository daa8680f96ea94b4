"""Prediction intervals and flags, and warnings, on simulated data whose truth is known."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import fitline


def cover(band, truth):
    return np.mean((band.lower <= truth) & (truth <= band.upper))


def test_an_interval_uses_the_new_rows_weight(homes, tmp_path):
    peer = smf.wls("price ~ area + age", homes, weights=homes.w).fit()
    expected = peer.get_prediction(homes, weights=homes.w).conf_int(obs=True)
    model, x = fitline.fit("price ~ area + age", homes, weights="w"), homes[["area", "age"]]
    homes.to_csv(tmp_path / "new.csv", index=False)
    of_arrays = fitline.fit(x.to_numpy(), homes.price, weights=homes.w)
    for band in (
        model.predict_interval(homes),
        model.predict_interval(tmp_path / "new.csv"),
        model.predict_interval(x, weights=homes.w),
        of_arrays.predict_interval(x.to_numpy(), weights=homes.w.to_numpy()),
    ):
        np.testing.assert_allclose(np.c_[band.lower, band.upper], expected)
    average = model.predict_interval(x, weights=homes.w.mean()).upper
    np.testing.assert_allclose(model.predict_interval(x).upper, average)
    unknown = model.predict_interval(homes.assign(w=np.nan))
    np.testing.assert_allclose(unknown.upper, average)
    assert unknown.flags[0] == ["no_weight:w"]
    for weights in (homes.w[:5].to_numpy(), np.ones(401), -1):
        with pytest.raises(fitline.FitlineError, match="one weight for each new row"):
            model.predict_interval(x, weights=weights)


@pytest.mark.parametrize("options", [{"method": "ridge"}, {"auto": True}], ids=str)
def test_light_rows_are_covered_by_every_method(options):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=6000), "w": rng.uniform(20, 500, 6000)})
    table["y"] = 3 * table.x + rng.normal(size=6000) / np.sqrt(table.w)
    model = fitline.fit(table[:2000], "y", weights="w", **options)
    for rows in (table[2000:].query("w < 100"), table[2000:].query("w > 400")):
        assert cover(model.predict_interval(rows), rows.y) == pytest.approx(0.95, abs=0.03)


@pytest.mark.parametrize(
    "options", [{"method": "ridge"}, {"method": "lasso"}, {"method": "ridge", "alpha": 1}], ids=str
)
def test_a_penalised_interval_widens_far_from_the_data(options):
    rng, covers = np.random.default_rng(0), []
    for _ in range(40):
        x, coef = rng.normal(size=(80, 6)), rng.normal(size=6)
        model = fitline.fit(x, x @ coef + rng.normal(size=80), **options)
        near, far = rng.normal(size=(100, 6)), 8 * rng.normal(size=(100, 6))
        truths = [(new, new @ coef + rng.normal(size=100)) for new in (near, far)]
        covers.append([cover(model.predict_interval(new), y) for new, y in truths])
    near, far = np.mean(covers, axis=0)
    assert 0.92 < near < 0.98
    assert 0.92 < far <= 1


@pytest.mark.parametrize("options", [{}, {"method": "ridge"}], ids=str)
def test_a_row_that_breaks_an_exact_relation_is_flagged(homes, options, tmp_path):
    homes = homes.assign(cellar=homes.w * 10, total=homes.area + homes.w * 10)
    formula = "price ~ area + cellar + total + district"
    fitline.fit(formula, homes, **options).save(tmp_path / "model.json")
    model = fitline.load(tmp_path / "model.json")
    assert not any(model.predict_interval(homes).flags)
    rows = {"area": [100] * 3, "cellar": [20, 20, None], "total": [120, 121, 150]}
    flags = model.predict_interval(rows | {"district": ["east"] * 3}).flags
    assert flags == [[], ["broken_relation:total"], ["missing:cellar"]]


@pytest.mark.parametrize("streets", [30, 400])
def test_a_street_in_another_town_is_flagged(streets):
    rng = np.random.default_rng(0)
    street = np.arange(4 * streets) % streets
    table = pd.DataFrame({"street": street, "town": street % 15, "y": rng.normal(size=len(street))})
    model = fitline.fit("y ~ C(town) + C(street)", table)
    assert not any(model.predict_interval(table).flags)
    assert all(model.predict_interval(table.assign(town=(street + 1) % 15)).flags)


def test_a_pair_of_levels_that_was_never_fitted_is_flagged(homes):
    rows = homes[(homes.district != "west") | (homes.agent != "office c")]
    model = fitline.fit("price ~ area + district * agent", rows)
    new = {"area": [90] * 3, "district": ["west", "east", "moon"], "agent": ["office c"] * 3}
    assert model.predict_interval(new).flags == [
        ["unseen_combination:district, agent"],
        [],
        ["unseen_level:district"],
    ]


def exactly(x, y, weights):
    """Weighted least squares in rational arithmetic."""
    rows = np.vectorize(Fraction, otypes=[object])(np.c_[x, y])
    system = (rows[:, :-1].T * [Fraction(weight) for weight in weights]) @ rows
    for pivot in range(len(system)):
        system[pivot] /= system[pivot, pivot]
        for row in set(range(len(system))) - {pivot}:
            system[row] -= system[row, pivot] * system[pivot]
    return system[:, -1].astype(float)


@pytest.mark.parametrize("heavy", [[0], [1], [0, 1, 2], "all but the baseline"], ids=str)
def test_a_huge_weight_beside_a_category(homes, heavy):
    homes = homes[:60].copy()
    homes.loc[homes.district != "east" if isinstance(heavy, str) else heavy, "w"] = 1e16
    model = fitline.fit("price ~ area + district", homes, weights="w")
    x = np.c_[np.ones(60), homes.area, pd.get_dummies(homes.district).to_numpy()[:, 1:]]
    expected = exactly(x, homes.price, homes.w)
    np.testing.assert_allclose([model.intercept, *model.coef], expected, rtol=1e-7)


def test_a_huge_weight_is_refused_where_its_digits_would_be_lost(homes):
    model = fitline.fit("price ~ area + district", homes, weights="w")
    fading = homes.assign(w=0.8 ** np.arange(400.0))  # very uneven, but no level has it all
    assert fitline.fit("price ~ area + district", fading, weights="w", method="ridge").r2 > 0.5
    homes.loc[homes.district.eq("west").idxmax(), "w"] = 1e16
    for job in (
        lambda: model.update(homes),
        lambda: fitline.fit("price ~ area + district", homes, weights="w", method="ridge"),
    ):
        with pytest.raises(fitline.FitlineError, match="largest weights smaller"):
            job()


def test_with_more_columns_than_rows_ordinary_rows_are_not_over_covered():
    rng, ratios = np.random.default_rng(0), []
    for _ in range(10):
        x, coef = rng.normal(size=(260, 100)), rng.normal(size=100)
        model = fitline.fit(x[:60], x[:60] @ coef + rng.normal(size=60), method="ridge")
        band = model.predict_interval(x[60:])
        ratios.append(np.mean(band.upper - band.lower) / np.std(x[60:] @ coef - band.prediction))
    # 3.92 would be exact. Folds fit on 48 of the 60 rows, so their errors are a little larger.
    assert 3.7 < np.mean(ratios) < 5.8


def test_far_from_the_data_a_sparse_lasso_is_no_less_sure_than_it_should_be():
    rng, ratios = np.random.default_rng(0), []
    for _ in range(10):
        x = rng.normal(size=(500, 50)) * np.repeat([1, 6], [200, 300])[:, None]
        y = x[:, :3].sum(axis=1) + rng.normal(size=500)
        band = fitline.fit(x[:200], y[:200], method="lasso").predict_interval(x[200:])
        ratios.append(np.mean(band.upper - band.lower) / np.std(y[200:] - band.prediction))
    assert 3.6 < np.median(ratios) < 5.5  # 3.92 would be exact


def test_an_exact_fit_names_the_columns_that_give_the_answer(homes):
    homes["near"] = homes.area + homes.w
    homes["total"] = homes.area * homes.age + 10 * (homes.district == "east")
    (warning,) = fitline.fit("total ~ area:age + district + near + w", homes).warnings
    assert warning.startswith("The answer is given away by district, area, age:")
    assert not fitline.fit("total ~ area:age + district", homes).warnings  # a lesson


def test_a_term_that_many_levels_explain_is_put_down_to_their_category(homes):
    homes["street"] = [f"s{number % 30}" for number in range(400)]
    homes["side"] = np.arange(400) % 2
    (warning,) = fitline.fit("price ~ area + street + C(side)", homes).warnings
    assert warning.startswith("side[1] follows exactly from street, so")


def test_a_column_may_give_the_answer_by_being_missing(homes):
    homes["sold"] = 1 * (homes.age > 30)
    homes["fee"] = homes.w.where(homes.sold == 1)
    model = fitline.fit(homes, "sold", features=["area", "fee"])
    assert model.warnings[0].startswith("The answer is given away by fee:")
