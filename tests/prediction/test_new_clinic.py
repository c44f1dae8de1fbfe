import re

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner
from upath import UPath

from cogvox.cli.app import app
from cogvox.errors import InputError
from cogvox.models.links import Link
from cogvox.outcomes import TwoClasses
from cogvox.outcomes.hazards import Hazards
from cogvox.prediction.recalibration import recalibrate
from cogvox.prediction.schema import Group
from cogvox.storage.models import load_model, write_model
from cogvox.tasks.adaptation import adapt
from cogvox.tasks.external_validation import validate
from cogvox.tasks.prediction import predict
from simulations import clinics as simulated
from tests.prediction.clinic import train, write_study, write_tables


def cohort(folder, seed, count=50, *, offset=0, change=lambda table: table, **kind):
    people = simulated.synthetic(count, np.random.default_rng(seed), **kind).scanned(offset)
    write_tables(folder, change(people.table), people.X)
    return write_study(folder, ["regions"], targets=("score",))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    return train(cohort(folder, 0, 150), folder / "out").file("regions", target="score")


OFFSET = -1.5 * np.random.default_rng(1).random(simulated.FEATURES) - 2 * simulated.DISEASE


def test_a_shift_is_told_apart_from_the_rows_and_adapted_away(model, tmp_path):
    local, later = (
        cohort(tmp_path / str(n), n, size, offset=OFFSET) for n, size in ((1, 50), (2, 200))
    )
    batch = predict(model, local)
    assert batch.attrs["shift"]["regions"] > 0.5 and "shifted as a whole" in batch.attrs["notes"][0]
    one = pd.read_csv(local.parent / "regions.csv").head(1)
    alone = predict(model, one, participants=local.parent / "people.csv")
    assert alone.equals(batch.head(1)) and not alone.attrs["shift"]

    before = validate(model, local, tmp_path / "before")
    assert before.attrs["verdict"].startswith(
        "The model does not hold here as it is: its predictions are too low"
    )
    opening = (tmp_path / "before/report.html").read_text(encoding="utf-8").partition("<section")[0]
    assert all(word in opening for word in ("does not hold", "Bias", "Coverage", "shifted"))

    new = tmp_path / "clinic.npz"
    result = CliRunner().invoke(app, ["adapt", str(model), str(local), "--out", str(new)])
    assert "Adapting cut the error" in result.output, result.exception
    gains = pd.read_csv(tmp_path / "clinic_gains.csv", index_col="metric")
    mae = before.query("group == 'all' and metric == 'mae'")["value"].item()
    assert gains.at["mae", "before"] == pytest.approx(mae)
    assert gains.at["coverage", "before"] < 0.7 and gains.at["coverage", "after"] >= 0.85
    after = predict(new, later)
    truth = pd.read_csv(later.parent / "people.csv")["score"]
    assert truth.between(after["low"], after["high"]).mean() >= 0.85 and not after.attrs["shift"]
    with pytest.raises(InputError, match=r"50 of 50 rows .* trained or adapted on"):
        validate(new, local, tmp_path / "again")
    with pytest.raises(InputError, match="Adapt the original"):
        adapt(new, later, tmp_path / "twice.npz")


def test_a_model_adapted_to_a_narrow_clinic_doubts_other_people():
    everyone = simulated.synthetic(1200, np.random.default_rng(0), patients=0)
    model, rest = simulated.trained(everyone[:200], "Age"), everyone[200:]
    by_age = np.argsort(rest.table["Age"].to_numpy())
    young = np.random.default_rng(0).permutation(by_age[:150])
    adapted = simulated.adapted(model, rest[young[:50]])

    def flags(people, table):
        [name] = adapted.sets
        rows = zip(people.X, adapted.backgrounds(table), strict=True)
        return pd.Series(["; ".join(adapted.predict_person({name: x}, b).flags) for x, b in rows])

    alike, old = rest[young[50:]], rest[by_age[-50:]]
    assert flags(alike, alike.table).str.contains("adapted to").mean() <= 0.1
    assert flags(old, old.table).str.contains("adapted to people of").all()
    assert flags(old, old.table.drop(columns="Age")).str.contains("unlike the people").mean() > 0.3

    [before], [after] = (own.card.references.groups["predicted"] for own in (model, adapted))
    assert after.centiles == pytest.approx(adapted.card.link.apply(np.c_[[*before.centiles]])[:, 0])


def test_a_narrow_clinic_does_not_flatten_a_model_but_a_wrong_slope_is_mended():
    everyone = simulated.synthetic(700, np.random.default_rng(0), patients=0)
    model, rest = simulated.trained(everyone[:200], "Age"), everyone[200:]
    young = rest[np.argsort(rest.table["Age"].to_numpy())[:50]]
    narrow = simulated.adapted(model, young).card
    assert narrow.link.slopes == (1,) and "only people like these" in narrow.adaptation.changes[0]
    [slope] = simulated.adapted(model, rest[:100].spread(2)).card.link.slopes
    assert slope == pytest.approx(0.5, abs=0.1)


def test_a_model_adapted_to_people_of_one_age_opens_again(tmp_path):
    people = simulated.synthetic(30, np.random.default_rng(7))
    table = people.table.assign(Age=70.0, score=people.table["score"] + 10)
    local = simulated.People(table, people.X)
    home = simulated.trained(simulated.synthetic(60, np.random.default_rng(8)), "score")
    write_model(UPath(tmp_path / "new.npz"), simulated.adapted(home, local))
    assert load_model(tmp_path / "new.npz").card.adaptation.ranges == {"Age": (70, 70)}


@pytest.mark.parametrize("gain", [0.6, 1.6])
def test_a_scanner_that_changes_only_the_spread_is_noticed(model, tmp_path, gain):
    people = simulated.synthetic(60, np.random.default_rng(6)).spread(gain)
    write_tables(tmp_path, people.table, people.X)
    study = write_study(tmp_path, ["regions"], targets=("score",))
    found = re.search(r"varies (\S+) times as widely", predict(model, study).attrs["notes"][0])
    assert float(found[1]) == pytest.approx(gain, rel=0.15)
    gains = adapt(model, study, tmp_path / "new.npz").set_index("metric")
    before, after = gains.loc["controls_below_5th_centile", ["before", "after"]]
    assert 0.02 < after < 0.09 and not 0.02 < before < 0.09


def test_controls_alone_suffice_whatever_they_are_called(model, tmp_path):
    def unscored(table):
        return table.drop(columns="score").replace("CN", "healthy")

    study = cohort(tmp_path, 3, 30, offset=OFFSET, change=unscored, patients=0)
    study.write_text(study.read_text().replace('"CN"', '"healthy"'))
    [row] = adapt(model, study, tmp_path / "new.npz").to_dict("records")
    assert row["before"] > 0.2 and 0.02 < row["after"] < 0.09
    saved = load_model(tmp_path / "new.npz").sets["regions"]
    true = OFFSET[[int(name.removeprefix("region")) for name in saved.names]]
    assert np.abs(saved.arrays["shift"] - true).mean() < 0.4


def test_what_cannot_be_adapted_is_refused(model, tmp_path):
    new = tmp_path / "new.npz"
    with pytest.raises(InputError, match="has 12 people with score, and 20 are needed"):
        adapt(model, cohort(tmp_path / "few", 4, 12), new)
    bare = cohort(
        tmp_path / "bare", 5, change=lambda table: table.drop(columns="score"), patients=1
    )
    with pytest.raises(InputError, match="neither score nor controls"):
        adapt(model, bare, new)
    with pytest.raises(InputError, match="cannot be adapted on its training data"):
        adapt(model, model.parents[2] / "regions-score.toml", new)
    with pytest.raises(InputError, match="Nothing is overwritten"):
        adapt(model, bare, model)
    assert not new.exists()


def test_the_same_population_is_seldom_flagged_and_loses_little():
    flagged, ratios = [], []
    for rng in map(np.random.default_rng, range(8)):
        everyone = simulated.synthetic(650, rng)
        model, batches = (
            simulated.trained(everyone[:150], "score"),
            np.arange(150, 650).reshape(10, -1),
        )
        flagged += [simulated.is_flagged(model, everyone[rows]) for rows in batches]
        adapted = simulated.adapted(model, everyone[150:200])
        before, after = (
            simulated.tested(own, everyone[200:400])["MAE"] for own in (model, adapted)
        )
        ratios.append(after / before)
    assert np.mean(flagged) <= 0.05 and np.mean(ratios) <= 1.03


def test_probabilities_and_risks_follow_the_clinic(model):
    rng, card = np.random.default_rng(0), load_model(model).card
    scores, weights = rng.normal(size=(2000, 1)), np.ones(2000)
    classes = {"outcome": TwoClasses(), "link": Link((1.0,), (0.0,)), "cuts": (0.5, 0.2)}
    groups = {"predicted": [Group(label="no", people=10, centiles=(0.5,) * 5)]}
    classes["references"] = card.references.model_copy(update={"groups": groups})
    y = 1.0 * (scores[:, 0] - 1 > rng.logistic(size=2000))
    update = recalibrate(card.model_copy(update=classes), y, scores, weights).update
    assert update["link"].intercepts[0] == pytest.approx(-1, abs=0.15)
    assert update["cuts"][0] == pytest.approx(0.27, abs=0.04)
    assert update["references"].groups["predicted"][0].centiles == pytest.approx(
        [0.27] * 5, abs=0.04
    )

    hazards = Hazards((0.0,), ((1.0,),), (1.0, 2.0), ((0.1, 0.2),))
    y = np.column_stack([rng.exponential(5 / np.exp(scores[:, 0])), weights])
    update = recalibrate(
        card.model_copy(update=classes | {"link": hazards}), y, scores, weights
    ).update
    assert update["link"].baseline[0] == pytest.approx((0.2, 0.4), rel=0.1)
    assert not update["references"].groups["predicted"]
