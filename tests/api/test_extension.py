"""A new model, metric and kind of feature set, each declared in one place, reach everything."""

import numpy as np
import pandas as pd
import pytest

import cogvox
from cogvox.crossval.fold_data import FoldFit
from cogvox.crossval.model_spec import ModelSpec
from cogvox.crossval.models import MODELS
from cogvox.models.linear import Linear, moments
from cogvox.outcomes import Score
from cogvox.outcomes.metrics import Metric
from cogvox.storage.features import FeatureKind
from cogvox.storage.images.patterns import match_files
from cogvox.study.section import FEATURE_SETTINGS, FeatureSettings
from tests.api.studies import cohort, run, write_study


def fit_average(data):
    """Least squares on the mean of the standardised features."""
    X = data.fold.matrix

    def solve(weights):
        mean, scale = moments(X, weights)
        average = ((X - mean) / scale).mean(axis=1)
        slope, intercept = np.polyfit(average, data.y, 1, w=np.sqrt(weights))
        return Linear.of(np.full(len(mean), slope / len(mean)), intercept, mean, scale)

    def predict(weights):
        model = solve(weights)
        return X @ model.coef + model.intercept

    weights = data.fold.weights
    return FoldFit(predict(weights), lambda: data.refitted(predict), linear=lambda: solve(weights))


AVERAGE = ModelSpec(
    "average",
    "plain average",
    "the average of the features (Toy 1900)",
    fit_average,
    references={"Toy 1900": "No such work exists."},
)
WORST = Metric(
    "worst",
    "Worst error",
    lambda found: np.abs(found.predicted - found.y)[found.weights > 0].max(),
    "The worst error is the largest.",
    bounds=(0, np.inf),
    is_error=True,
)


@pytest.fixture
def spectra():
    class SpectrumFeatures(FeatureSettings):
        key = "spectrum"
        spectrum: str

    class Spectra(FeatureKind[SpectrumFeatures]):
        def read(self, name, of, log):
            files = match_files(self.settings.spectrum, of.rows, log)
            bands = pd.DataFrame({id_: np.load(file) for id_, file in files.items()})
            return bands.T.add_prefix("band")

        def describe(self, name, ran, space):
            yield f"Spectra ({name}) were read band by band."

    yield
    del FEATURE_SETTINGS["spectrum"]


def test_each_reaches_the_tables_the_report_and_a_saved_model(
    client, spectra, tmp_path, monkeypatch
):
    monkeypatch.setitem(MODELS, AVERAGE.name, AVERAGE)
    people, X = cohort()
    (tmp_path / "spectra").mkdir()
    for id_, row in X.iterrows():
        np.save(tmp_path / "spectra" / f"{id_}_power.npy", row)
    study = write_study(
        tmp_path,
        people,
        X,
        participants='age = "Age"',
        features='spectrum = "spectra/{id}_power.npy"',
        targets=["Memory"],
        models=["average"],
    )
    first, _ = run(client, study, tmp_path / "before")
    monkeypatch.setattr(Score, "metrics", (*Score.metrics, WORST))
    second, results = run(client, study, tmp_path / "out")
    assert first.missing and not second.missing and first.digest != second.digest

    found = results.cogvox.metrics.query("metric == 'worst'").set_index("model")
    assert found["value"]["average"] < found["value"]["mean"]
    assert found.loc["average", ["ci_low", "p_value"]].notna().all()
    assert "average+demographics" in found.index
    assert "band0" in set(results.cogvox.importances["feature_name"])
    page = (tmp_path / "out/report.html").read_text()
    for text in ("plain average", "No such work", "Worst error", "read band by band"):
        assert text in page

    model = cogvox.load_model(tmp_path / "out/models/Memory__all__X__none__average.npz")
    assert model.card.expected["worst"] == found["value"]["average"]
    predicted = model.predict(tmp_path / "spectra").set_index("id")["predicted"]
    assert predicted.corr(people["Memory"]) > 0.7
