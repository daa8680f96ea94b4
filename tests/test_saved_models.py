"""Files that a release saved say, in every later one, what that release said of them."""

import json

import pytest
from pinning import SAVED, assert_holds, lasting, said_by

import fitline

FILES = sorted(SAVED.glob("format-*.json"))


@pytest.mark.parametrize("resaved", [False, True], ids=["as saved", "saved again"])
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_released_file_says_what_it_said(path, resaved, tmp_path):
    model = fitline.load(path)
    if resaved:
        model.save(tmp_path / "again.json")
        model = fitline.load(tmp_path / "again.json")
    pinned = json.loads((SAVED / "pinned" / path.name).read_text(encoding="utf-8"))
    said, pinned = lasting(said_by(model)), lasting(pinned)
    if model.terms != model.column_map.terms:  # the equation now follows the formula
        for each in (said, pinned):
            each["summary"] = [line for line in each["summary"] if " × " not in line]
    if pinned["update"] and "missing(age)" in pinned["update"]["coefficients"]:
        # An update of format 1 now keeps the means that filled the old gaps. The gaps' own effects
        # make up for that: exactly, or very nearly under a penalty.
        update = without_gap_effects(pinned.pop("update"))
        assert_holds(said["update"], update, "update", 1e-3 if model.penalty else 1e-6)
    assert_holds(said, pinned)


def without_gap_effects(update):
    def kept(figures):
        return {term: figure for term, figure in figures.items() if "missing(" not in term}

    by_term = ("coefficients", "std_errors")
    return update | {key: kept(update[key]) for key in by_term if update[key]}


def test_no_key_of_a_file_can_be_renamed_unnoticed(tmp_path):
    document = json.loads((SAVED / "format-1-houses.json").read_text(encoding="utf-8"))
    for key, value in document["model"].items():
        others = {name: part for name, part in document["model"].items() if name != key}
        renamed = document | {"model": others | {f"{key}_2": value}}
        (tmp_path / "renamed.json").write_text(json.dumps(renamed))
        with pytest.raises(fitline.FitlineError, match="damaged"):
            fitline.load(tmp_path / "renamed.json")
