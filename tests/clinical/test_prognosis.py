import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.metrics import roc_auc_score

from cogvox.clinical.prognosis import analyse_conversion, conversion_table
from cogvox.models.folds import stratified_folds


def study(n=150, *, seed=0):
    """Every third person converts; the score and its estimate tell of that independently."""
    rng = np.random.default_rng(seed)
    converts = np.arange(n) % 3 == 0
    people = pd.DataFrame(
        {
            "person": [f"p{i:03}" for i in range(n)],
            "observed": 30 - 5 * converts + rng.normal(0, 5, n),
            "other": converts + rng.normal(size=n),
            "months": 0.0,
        }
    )
    onset = np.where(converts, rng.choice([12, 24, 36], n), np.inf)
    visits = pd.concat(
        people[["person"]].assign(
            months=month,
            diagnosis=np.where(month >= onset, "dementia", "MCI"),
            score=people["observed"] - converts * month / 6,
        )
        for month in (0, 12, 24, 36)
    )
    folds = np.array([stratified_folds(people["observed"], None, 4, rng) for _ in range(2)])
    estimate = 30 - 4 * converts + rng.normal(0, 2, n)
    inner = estimate + rng.normal(0, 0.3, (2, 4, n))
    inner[folds[:, None] == np.arange(4)[:, None]] = np.nan
    predicted = estimate + rng.normal(0, 0.3, (2, n))
    return {
        "people": people,
        "visits": visits,
        "folds": folds,
        "predicted": predicted,
        "inner": inner,
    }


def analyse(data, **options):
    settings = {"target": "score", "higher_is_better": True, "horizon": 36, "other_score": "other"}
    return analyse_conversion(**data, **settings | options)


def take(data, rows):
    arrays = {name: data[name][..., rows] for name in ("folds", "predicted", "inner")}
    return data | arrays | {"people": data["people"].iloc[rows].copy()}


@pytest.fixture(scope="module")
def results():
    return analyse(study())


def test_counts_aucs_and_curves(results):
    data, y = study(), np.arange(150) % 3 == 0
    assert list(results["analysed"].values) == [50, 100, 0] and results.attrs["note"] == ""
    observed = roc_auc_score(y, -data["people"]["observed"])
    estimated = np.mean([roc_auc_score(y, -repeat) for repeat in data["predicted"]])
    aucs = results["auc"].sel(statistic="value").values
    assert aucs == pytest.approx([observed, estimated, observed - estimated])
    assert results["roc"].integrate("false_positive_rate").values == pytest.approx(
        aucs[:2], abs=0.01
    )


def test_an_informative_estimate_adds_to_the_observed_score(results):
    gain = results["discriminant"].sel(metric="auc", predictor="both - observed").to_series()
    assert 0 < gain["ci_low"] < gain["value"] < gain["ci_high"] and gain["p_value"] < 0.01
    assert (results["concordance"].loc[["observed", "estimated"], "ci_low"] > 0.5).all()
    assert (results["spearman_days"].loc[:, "value"] > 0.2).all()


def test_trajectories(results):
    means = results["trajectory_mean"]
    assert (means.sel(month=36) - means.sel(month=0)).values == pytest.approx([-6, 0])
    assert list(results["trajectory_n"].sel(group="stable").values) == [100, 0] * 3 + [100]


def test_the_discriminant_learns_from_inner_estimates_only():
    data = study()
    reversed_inner = analyse(data | {"inner": 60 - data["inner"]})
    assert reversed_inner["discriminant"].loc["auc", "estimated", "value"] < 0.2


def test_later_scans_and_row_order_change_nothing(results):
    data = take(study(), np.tile(np.arange(150), 2))
    data["people"].iloc[:150, [1, 3]] = [0, 24]
    data["predicted"][:, :150] = 0
    data["visits"] = data["visits"].sample(frac=1, random_state=0)
    xr.testing.assert_allclose(
        analyse(take(data, np.random.default_rng(0).permutation(300))), results
    )


def test_a_score_that_rises_with_illness_gives_the_same_answer(results):
    data = study()
    data["people"]["observed"] *= -1
    flipped = analyse(
        data | {name: -data[name] for name in ("predicted", "inner")}, higher_is_better=False
    )
    names = ["auc", "roc", "concordance", "discriminant"]
    xr.testing.assert_allclose(flipped[names], results[names])


def test_late_scans_and_missing_second_scores_are_counted():
    data = study()
    data["people"].loc[:5, "months"] = 24
    data["people"].loc[140:, "other"] = np.nan
    found = analyse(data)
    assert list(found["labelled"].values) == [50, 100, 0] and "6 of the 150" in found.attrs["note"]
    assert list(found["discriminant"].loc["auc", ["both", "two observed"], "n"]) == [144, 134]


def test_undated_repeat_scans_are_noted():
    data = take(study(12), [*range(12), 0])
    data["people"] = data["people"].drop(columns="months")
    assert "undated scans (1)" in analyse(data).attrs["note"]


@pytest.mark.parametrize("diagnosis", ["MCI", "CN"])
def test_too_few_people_are_a_note(diagnosis, tmp_path):
    data = study(9)
    data["visits"] = data["visits"].replace("MCI", diagnosis).drop(columns="score")
    found = analyse(data)
    assert "Too few people" in found.attrs["note"] and "Too few conversions" in found.attrs["note"]
    assert set(conversion_table(found)["measure"]) == {"people_labelled", "people_analysed"}
    found.to_zarr(tmp_path / "few.zarr", consolidated=False)
    assert xr.open_zarr(tmp_path / "few.zarr", consolidated=False).attrs == found.attrs


def test_a_fold_that_holds_every_converter_is_a_note():
    data = study(30)
    data["folds"][:] = np.arange(30) % 3
    data["inner"][:] = data["predicted"][:, None]
    found = analyse(data)
    assert "one fold holds all" in found.attrs["note"]
    assert found["discriminant"].sel(statistic="value").isnull().all()


def test_the_table_survives_zarr(results, tmp_path):
    results.to_zarr(tmp_path / "conversion.zarr", consolidated=False)
    table = conversion_table(xr.open_zarr(tmp_path / "conversion.zarr", consolidated=False))
    pd.testing.assert_frame_equal(table, conversion_table(results))
    assert " ".join(table) == "measure predictor value ci_low ci_high p_value n variant"
    paper = table.loc[table["variant"] == "paper", "measure"]
    assert set(paper) == {"separate_discriminant_accuracy", "spearman_days"}
    row = table.set_index(["measure", "predictor"]).loc["discriminant_ppv", "both"]
    assert row["ci_low"] == results["discriminant"].loc["ppv", "both", "ci_low"]


@pytest.mark.parametrize("sign", [1, -1])
def test_an_unknown_score_s_direction_comes_from_the_diagnoses_at_baseline(sign):
    data = study()
    healthy = data["people"]["person"][data["people"]["observed"] > 36]
    data["visits"].loc[data["visits"]["person"].isin(healthy), "diagnosis"] = "CN"
    expected = analyse(data)["auc"]
    data["people"]["observed"] *= sign
    data |= {name: sign * data[name] for name in ("predicted", "inner")}
    found = analyse(data, higher_is_better=None)
    xr.testing.assert_allclose(found["auc"], expected)
    assert "from CN against MCI at baseline" in found.attrs["note"]


@pytest.mark.parametrize(("sign", "direction"), [(1, "better"), (-1, "worse")])
def test_where_all_start_as_mci_clear_conversions_give_the_direction(results, sign, direction):
    data = study()
    data["people"]["observed"] *= sign
    data |= {name: sign * data[name] for name in ("predicted", "inner")}
    found = analyse(data, higher_is_better=None)
    xr.testing.assert_allclose(found[["auc", "concordance"]], results[["auc", "concordance"]])
    assert f"taken to be {direction}" in found.attrs["note"]


def test_noise_is_not_turned_round_to_look_predictive():
    data = study()
    data["people"]["observed"] = np.arange(150) % 50 + 2.0 * (np.arange(150) % 3 == 0)
    assert 0.4 < analyse(data, higher_is_better=None)["auc"].loc["observed", "value"] < 0.5
