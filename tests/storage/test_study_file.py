from pathlib import Path

import pytest

from cogvox.errors import InputError
from cogvox.storage.study.file import read_study
from cogvox.study.analysis import AnalysisSettings, Correction
from cogvox.study.inputs import Conversion, Join, Participants
from cogvox.study.section import FEATURE_SETTINGS

STUDY = """
[participants]
table = "people.csv"
id = "ID"
{participants}
[features.grey]
{features}
[analysis]
targets = "MMSE"
{analysis}
"""


def read(folder, participants="", features='images = "gm/{id}.nii"', analysis=""):
    text = STUDY.format(participants=participants, features=features, analysis=analysis)
    (folder / "study.toml").write_text(text, encoding="utf-8-sig")
    return read_study(folder / "study.toml")


def test_every_path_is_absolute_or_a_url(tmp_path):
    study = read(
        tmp_path,
        participants="[[participants.join]]\ntable = 'raw\\scores.csv'",
        features='images = "../gm/{id}*.nii"\nmask = "memory://masks/m.nii"\n'
        '[features.words]\nfluency = "w.csv"\nschemes = { animals = "a.csv" }',
        analysis='atlas = { image = "aal.nii", labels = "aal.txt" }\n'
        '[conversion]\nvisits = "v.csv"\nwhere = { table = "A" }',
    )
    assert study.participants.join[0].table == f"{tmp_path}/raw/scores.csv"
    assert study.features["grey"].images == f"{tmp_path.parent}/gm/{{id}}*.nii"
    assert study.features["grey"].mask == "memory://masks/m.nii"
    assert study.features["words"].schemes == {"animals": f"{tmp_path}/a.csv"}
    assert study.analysis.atlas.labels == f"{tmp_path}/aal.txt"
    assert study.conversion.visits == f"{tmp_path}/v.csv"
    assert study.conversion.where == {"table": ("A",)}
    assert study.analysis.targets == ("MMSE",)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"participants": 'diagnose = "DX"'}, "Did you mean 'diagnosis'"),
        ({"participants": '[[participants.join]]\ntable = "t"\nwindo = 9'}, "mean 'window'"),
        ({"participants": "controls = 0"}, "needs `diagnosis`"),
        ({"participants": 'person = "P"\nperson_pattern = "("'}, "regular expression"),
        ({"participants": "age = Age"}, "not valid TOML.* in: age = Age"),
        ({"participants": 'age = ""'}, "participants.age is ''"),
        ({"features": 'image = "x"'}, "Did you mean 'images'"),
        ({"features": 'images = "x"\ntable = "y"'}, "exactly one"),
        ({"features": 'images = "x"\nsmoothing = 8'}, "Did you mean 'smoothing_fwhm'"),
        ({"features": 'images = "x"\nvoxel_size = 0'}, "features.grey.voxel_size is 0"),
        ({"features": 't1 = "x"\ntissue = "csf"'}, "'grey' or 'white'"),
        ({"features": 'table = "x"\ndate = "Seen"'}, "needs `date`"),
        ({"features": 'table = "x"\n[features.demographics]\ntable = "x"'}, "reserved"),
        ({"features": 'table = "x"\n[features.Grey]\ntable = "x"'}, "used twice"),
        ({"features": 'table = "x"\n[features."../up"]\ntable = "x"'}, "file name"),
        ({"analysis": 'models = ["elasticnet"]'}, "'elastic_net'"),
        ({"analysis": 'atlas = { image = "a", label = "b" }'}, "Did you mean 'labels'"),
        ({"analysis": 'subsets = { MCI = ["MCI"] }'}, "needs `diagnosis`"),
        ({"analysis": 'cv = "site"'}, "needs `site`"),
        ({"analysis": 'cv = "loo"\nfold_column = "f"'}, "both set the folds"),
        ({"analysis": 'combine = { both = ["gray", "demographics"] }'}, "Did you mean 'grey'"),
        ({"analysis": 'inference = ["rvr"]'}, "inference names 'rvr'"),
        ({"analysis": '[corrections.a]\nconfounds = "Age"\nfit_on = "controls"'}, "`controls`"),
        ({"analysis": '[corrections.none]\nconfounds = "Age"'}, "reserved"),
        ({"analysis": "[corrections.a]"}, "corrects nothing"),
        ({"analysis": "[correction.a]"}, "Did you mean 'corrections'"),
    ],
)
def test_mistakes_are_named(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, **settings)


def test_each_mistake_is_reported_once_and_all_together(tmp_path):
    with pytest.raises(InputError) as caught:
        read(tmp_path, 'sexx = "S"', "table = true", "folds = 1")
    assert len(caught.value.problems) == 3


def test_the_manual_names_every_key():
    manual = (Path(__file__).parents[2] / "docs/study-file.md").read_text(encoding="utf-8")
    kinds = [kind for key, kind in FEATURE_SETTINGS.items() if key != "fluency"]
    sections = [Participants, Join, Conversion, AnalysisSettings, Correction, *kinds]
    keys = {key for section in sections for key in section.model_fields} - {"join"}
    assert [key for key in keys if f"`{key}`" not in manual] == []


def test_one_value_will_do_for_any_list(tmp_path):
    study = read(
        tmp_path,
        participants='diagnosis = "DX"',
        features='fluency = "w.csv"\ntasks = "f"\nscores = "f_raw"',
        analysis='inference = "elastic_net"\nsubsets = { mild = "MCI" }',
    )
    words, analysis = study.features["grey"], study.analysis
    assert (words.tasks, words.scores) == (("f",), ("f_raw",))
    assert (analysis.inference, analysis.subsets) == (("elastic_net",), {"mild": ("MCI",)})


def test_names_that_the_results_use_are_refused_before_any_work(tmp_path):
    read(tmp_path)
    file = tmp_path / "study.toml"
    file.write_text(file.read_text().replace(".grey", ".group").replace("MMSE", "all"))
    with pytest.raises(InputError, match=r"(?s)'group' is reserved.*'all' is reserved"):
        read_study(file)


def test_callers_that_fit_nothing_accept_any_estimator_s_name(tmp_path):
    with pytest.raises(InputError, match="names 'svr'"):
        read(tmp_path, analysis='inference = ["svr"]')
    assert read_study(tmp_path / "study.toml", estimators=None).analysis.inference == ("svr",)
