"""`exclude=` and `include=`: changes to the features that fitline would choose."""

import numpy as np
import pytest

import fitline


@pytest.fixture
def listed(homes):
    return homes.assign(row=range(1, 401), city="x", unit_price=homes.price / homes.area)


def test_the_other_columns_keep_their_roles_and_reasons(listed):
    model = fitline.fit(listed, "price", exclude=["area", "w"], include="row")
    reasons = {column.name: column.reason for column in model.left_out}
    assert set(reasons) == {"area", "w", "city", "unit_price"}
    assert (reasons["area"], reasons["city"]) == ("excluded", "constant")
    named = fitline.fit(listed, "price", features=["age", "district", "agent", "row"])
    np.testing.assert_allclose(model.predict(listed), named.predict(listed))


def test_a_giveaway_that_is_included_is_warned_of(listed):
    assert "given away" in fitline.fit(listed, "price", include="unit_price").warnings[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exclude": "aera"}, "Did you mean 'area'"),
        ({"exclude": "age", "include": "age"}, "in both"),
        ({"exclude": "age", "features": "area"}, "cannot be used together"),
    ],
)
def test_a_switch_that_cannot_hold_is_refused(listed, options, message):
    with pytest.raises(fitline.FitlineError, match=message):
        fitline.fit(listed, "price", **options)
    with pytest.raises(fitline.FitlineError, match="needs a table"):
        fitline.fit(listed[["area", "age"]], listed.price, exclude="age")
