import pandas as pd

from cogvox.tasks.external_validation import validate
from cogvox.tasks.prediction import predict
from tests.prediction.clinic import train, write_clinic, write_study


def stacked_study(folder, *, seed):
    write_clinic(folder, 16, seed=seed)
    table = pd.read_csv(folder / "people.csv")
    table[:7].to_csv(folder / "site1.csv", index=False)
    table[7:].iloc[:, ::-1].to_csv(folder / "site2.csv", index=False)
    text = write_study(folder, ["regions"]).read_text()
    (folder / "stacked.toml").write_text(text.replace('"people.csv"', '["site1.csv", "site2.csv"]'))
    return folder / "stacked.toml"


def test_a_stacked_study_is_trained_predicted_and_validated(tmp_path):
    model = train(stacked_study(tmp_path / "old", seed=0), tmp_path / "out").file("regions")
    stacked = stacked_study(tmp_path / "new", seed=1)
    whole = write_study(tmp_path / "new", ["regions"])
    pd.testing.assert_frame_equal(predict(model, stacked), predict(model, whole))
    assert validate(model, stacked, tmp_path / "validation")["n"].max() == 16
