"""Quality control through a saved model, and through a whole run."""

import numpy as np
import pandas as pd
import pytest

from cogvox.errors import InputError
from cogvox.prediction.model import SavedModel
from cogvox.storage.models import load_model
from cogvox.tasks.external_validation import validate
from cogvox.tasks.prediction import predict
from simulations.dirty_tables import clean_study, write_study
from tests.prediction.clinic import train

REAL = "real = { Memory = [99], roi5 = [999], Trails = [999] }"


def with_real_values(seed):
    people, features = clean_study(seed, rows=60)
    people["Trails"] = np.r_[999, np.random.default_rng(seed).integers(40, 200, 59)]
    people.iloc[1, 0], features.loc[["P002", "P003"], "roi5"] = 99, 999
    return people, features


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    people, features = with_real_values(0)
    features.loc["P009", "roi3"] = 2500  # must not widen what the model accepts
    study = write_study(folder, people, features, participants=REAL, analysis='baseline = "Trails"')
    return train(study, folder / "out")


@pytest.fixture
def model(run):
    return load_model(run.file("regions", target="Memory"))


def test_a_wild_cell_is_flagged_and_predicted_as_if_missing(model, tmp_path):
    features = clean_study(1, rows=1)[1].iloc[[0] * 4].set_axis(pd.Index(list("abcd"), name="ID"))
    features.loc[["b", "c"], "roi3"], features.loc["d", "roi5"] = [25, np.nan], 999
    features.to_csv(tmp_path / "new.csv")
    found = predict(model, tmp_path / "new.csv").set_index("id")
    assert found["predicted"]["b"] == found["predicted"]["c"] != found["predicted"]["a"]
    assert "the training range, and taken as average: roi3 is 25" in found["flags"]["b"]
    assert "taken as average" not in found["flags"]["d"]
    # A model from before there were limits takes every value as it is.
    earlier = SavedModel(model.card, {k: v for k, v in model.arrays.items() if "limits" not in k})
    assert predict(earlier, tmp_path / "new.csv")["predicted"][1:3].is_unique


@pytest.mark.parametrize("value", [0, -9])
def test_a_failed_row_is_refused_by_name(model, tmp_path, value):
    features = clean_study(1, rows=2)[1]
    features.iloc[1] = value
    features.to_csv(tmp_path / "new.csv")
    with pytest.raises(InputError, match="'P001' seem to have failed"):
        predict(model, tmp_path / "new.csv")


def test_real_values_travel_with_the_model_and_codes_are_refused(run, tmp_path):
    model = run.file("regions", "gaussian_process+baseline", target="Memory")
    people, features = with_real_values(1)
    metrics = validate(model, write_study(tmp_path, people, features), tmp_path / "out")
    assert set(metrics["n"]) == {60}
    people.loc["P004", "Trails"] = -9
    with pytest.raises(InputError, match="Trails is '-9' for 'P004'"):
        predict(model, write_study(tmp_path, people, features))


def test_conversion_is_validated_though_no_control_has_one(tmp_path):
    def study(seed):
        people, features = clean_study(seed, rows=40)
        people["DX"] = np.where(np.arange(40) < 8, "CN", "MCI")
        later = people["DX"].mask((people["DX"] == "MCI") & (people["Memory"] < 45), "AD")
        visits = [people.assign(months=0), people.assign(months=36, DX=later)]
        (folder := tmp_path / str(seed)).mkdir()
        pd.concat(visits).to_csv(folder / "visits.csv")
        roles = 'diagnosis = "DX"\ncontrols = "CN"'
        history = '[conversion]\nvisits = "visits.csv"\nmonths = "months"'
        file = write_study(folder, people, features, participants=roles, analysis=history)
        file.write_text(file.read_text().replace('["Memory"]', '["Memory", "conversion"]'))
        return file

    model = train(study(0), tmp_path / "run").file("regions", target="conversion")
    assert set(validate(model, study(1), tmp_path / "out")["n"]) == {32}
