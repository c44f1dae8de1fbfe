"""Whole synthetic studies through ingest, units and gathering, on a real Dask worker."""

import importlib
import itertools
import re
from types import SimpleNamespace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from upath import UPath

from cogvox.errors import InputError
from cogvox.storage import open_results
from cogvox.storage.cohort.reading import read_cohort
from cogvox.storage.run.cube import StoredFeatures
from cogvox.storage.study.file import read_study
from cogvox.storage.synthetic import write_synthetic_study
from cogvox.tasks import forecast, gather, workload
from cogvox.tasks.ad_hoc import MorePermutations
from cogvox.tasks.cluster.client import dask_client
from cogvox.tasks.gather import gather_results
from cogvox.tasks.ingest import build_cube
from cogvox.tasks.quality import inspect_maps
from cogvox.tasks.schedule import schedule_study
from cogvox.tasks.units import compute_units

BASELINES = ("demographics", "site", "demographics+site", "mean")
SMALL = dict(people=60, voxel_size=12, signal=2, folds=4, repeats=2, permutations=9, bootstraps=4)


@pytest.fixture(scope="module")
def client():
    with dask_client(workers=1) as client:
        yield client


class Lab:
    def __init__(self, client, folder, **settings):
        self.client, self.folder, self.runs = client, folder, 0
        self.file = write_synthetic_study(folder, **SMALL | {"conversion": False} | settings)

    def replace(self, old, new):
        text = self.file.read_text()
        assert old in text
        self.file.write_text(text.replace(old, new))

    def set(self, lines):
        self.replace("[analysis]\n", f"[analysis]\n{lines}\n")

    def change_table(self, change):
        path = self.folder / "participants.csv"
        change(pd.read_csv(path)).to_csv(path, index=False)

    def schedule(self, store="store", **options):
        study, store = read_study(self.file), UPath(self.folder / store)
        cohort = read_cohort(study)
        cube = build_cube(self.client, study, cohort, store)
        return schedule_study(study, cohort, cube, store, out=store, **options)

    def compute(self, **options):
        """Which units were missing: by model and kind, their numbers."""
        schedule, computed = self.schedule(**options), {}
        compute_units(self.client, schedule)
        for block in schedule.missing:
            for number in block.analyses:
                key = schedule.workload.analyses[number].model, block.kind
                computed.setdefault(key, []).extend(block.indices)
        self.last = schedule
        return computed

    def run(self, **options):
        self.compute(**options)
        self.runs += 1
        self.out = self.folder / f"run{self.runs}"
        gather_results(self.client, self.last, UPath(self.out))
        return self.table("metrics")

    def table(self, name):
        return pd.read_csv(self.out / f"{name}.csv")


@pytest.fixture
def lab(client, tmp_path):
    return Lab(client, tmp_path)


def test_only_what_is_missing_is_computed(lab):
    first = lab.compute()
    assert first["elastic_net", "permutation"] == [*range(9)]
    assert lab.compute() == {}

    lab.replace("permutations = 9", "permutations = 12")
    tested = ("gaussian_process", "elastic_net", *BASELINES)
    assert lab.compute() == {(model, "permutation"): [9, 10, 11] for model in tested}

    lab.replace('"elastic_net"]', '"elastic_net", "stack"]')
    assert lab.compute() == {("stack", "repeat"): [0, 1]}

    assert lab.compute(estimators={"ridge": Ridge(1)}) == {("ridge", "repeat"): [0, 1]}
    assert lab.compute(estimators={"ridge": Ridge(1)}) == {}
    assert lab.compute(estimators={"ridge": Ridge(2)}) == {("ridge", "repeat"): [0, 1]}


def test_permutations_that_share_kernels_stay_in_one_block(lab):
    lab.replace("permutations = 9", "permutations = 2000")
    schedule = lab.schedule()
    models = [analysis.model for analysis in schedule.workload.analyses]
    process, net = models.index("gaussian_process"), models.index("elastic_net")
    blocks = [b for b in schedule.missing if b.kind == "permutation" and process in b.analyses]
    assert all(len(block.indices) % 50 == 0 and net not in block.analyses for block in blocks)
    assert sum(len(block.indices) for block in blocks) == 2000


def test_standardising_voxels_recomputes_only_the_kernel_models(lab):
    def folders():
        workload = lab.schedule().workload
        return dict(zip((own.model for own in workload.analyses), workload.folders, strict=True))

    unscaled = folders()
    lab.replace("smoothing_fwhm", "standardise = true\nsmoothing_fwhm")
    changed = {name.partition("+")[0] for name, own in folders().items() if own != unscaled[name]}
    assert changed == {"gaussian_process"}
    workload = lab.schedule().workload
    assert workload.predictors(workload.analyses[0]).sets[0].gram is None


def test_a_few_very_noisy_voxels_are_standardised_unless_the_study_forbids_it(lab):
    assert lab.schedule().workload.analyses[0].unscaled == ("grey_matter",)
    rng = np.random.default_rng(0)
    for path in (lab.folder / "gm").iterdir():
        values = (image := nib.load(path)).get_fdata()
        values[3:5, 7:9, 7:9] += rng.uniform(0, 1.5, (2, 2, 2))
        nib.Nifti1Image(values, image.affine).to_filename(path)
    schedule = lab.schedule()
    assert not schedule.workload.analyses[0].unscaled
    assert any("voxels vary far more than the rest" in note for note in schedule.notes)
    lab.replace("smoothing_fwhm", "standardise = false\nsmoothing_fwhm")
    assert lab.schedule().workload.analyses[0].unscaled


def in_this_process(client, work, jobs):
    return ((job, work(job)) for job in jobs)


def test_gathering_reads_a_streamed_cube_once(lab, monkeypatch):
    monkeypatch.setattr(workload, "HELD_BYTES", 0)
    monkeypatch.setattr(gather, "fan_out", in_this_process)
    monkeypatch.setattr(gather, "write_report", lambda *_, **__: None)
    lab.replace(', "elastic_net"]', "]")
    lab.compute()
    schedule, read, sizes = lab.last, StoredFeatures.read, []
    stored = schedule.cube.sets["grey_matter"]
    inspect_maps(lab.client, schedule.cube)
    monkeypatch.setattr(
        StoredFeatures, "read", lambda *given: sizes.append((own := read(*given)).size) or own
    )
    gather_results(lab.client, schedule, UPath(lab.folder / "streamed"))
    assert sum(sizes) == np.prod(stored.shape)


def test_the_forecast_follows_what_is_timed_and_then_the_finished_blocks(lab, monkeypatch):
    lab.replace("permutations = 9", "permutations = 999")
    schedule = lab.schedule()
    [net] = (n for n, own in enumerate(schedule.workload.analyses) if own.model == "elastic_net")
    blocks = [own for own in schedule.missing if own.kind == "permutation" and net in own.analyses]
    clock = itertools.count()  # each fold takes a second
    monkeypatch.setattr(forecast, "time", SimpleNamespace(perf_counter=lambda: next(clock)))
    monkeypatch.setattr(forecast, "fan_out", in_this_process)
    timed = forecast.timed_forecast(lab.client, schedule)
    for block in schedule.missing:
        if block not in blocks:
            timed.finished(block, 0)
    assert timed.fitting_left == pytest.approx(999 * SMALL["folds"], rel=0.15)
    assert re.search(r"units to compute .* about 3\d min on 2 workers", timed.describe(2))
    for block in blocks[1:]:
        timed.finished(block, 10 * len(block.indices))
    assert timed.fitting_left == pytest.approx(10 * len(blocks[0].indices), rel=0.1)


def test_a_changed_input_recomputes_what_depends_on_it(lab):
    everything = lab.compute()
    path = lab.folder / "gm" / "mwp1S0007.nii.gz"
    image = nib.load(path)
    nib.Nifti1Image(image.get_fdata() * 1.02, image.affine).to_filename(path)
    assert lab.compute() == {k: v for k, v in everything.items() if k[0] not in BASELINES}

    lab.change_table(lambda table: table.assign(Age=table["Age"].where(table.index > 0, 61)))
    assert {model for model, _ in lab.compute()} == {
        "demographics",
        "demographics+site",
        "gaussian_process+demographics",
        "gaussian_process+demographics+site",
    }

    lab.change_table(lambda table: table.assign(MMSE=20))
    assert lab.compute() == {}

    lab.change_table(lambda t: t.assign(RAVLT_immediate=t["RAVLT_immediate"].where(t.index > 0, 3)))
    assert lab.compute() == everything


def test_row_order_and_the_way_there_change_no_number(lab):
    lab.run()
    direct = open_results(lab.out / "results.zarr")
    lab.change_table(lambda table: table.sample(frac=1, random_state=0))
    lab.replace("permutations = 9", "permutations = 4")
    lab.compute(store="other")
    lab.replace("permutations = 4", "permutations = 9")
    lab.run(store="other")
    xr.testing.assert_equal(open_results(lab.out / "results.zarr"), direct)


def test_ad_hoc_permutations_extend_a_null_or_start_another(lab):
    lab.replace(', "elastic_net"]', "]")
    lab.compute()
    more = MorePermutations("RAVLT_immediate", "gaussian_process", 10)
    assert lab.compute(more=more) == {("gaussian_process", "permutation"): [*range(9, 19)]}
    lab.compute(more=MorePermutations("RAVLT_immediate", "gaussian_process", 39, "DX"))
    rows = lab.run().query("model == 'gaussian_process' and metric == 'r'").set_index("group")
    row, stratified = rows.loc["all"], rows.loc["within DX and Site"]
    assert (row["permutations"], row["p_value"]) == (19, 1 / 20)
    null = xr.open_zarr(lab.out / "results.zarr", consolidated=False)["null"][0].sel(metric="r")
    assert null.count("permutation").to_series().to_dict() == {"none": 19, "DX": 39}
    within = null.sel(strata="DX").to_numpy()
    assert (within[:19] != null.sel(strata="none")[:19]).any()
    assert row["p_value_within_DX"] == ((within >= stratified["value"]).sum() + 1) / 40
    assert (stratified["p_value"], stratified["permutations"]) == (row["p_value_within_DX"], 39)
    page = (lab.out / "report.html").read_text()
    assert "39 permutations within DX and Site were added on request" in page

    lab.replace("permutations = 9", "permutations = 0")
    counts = lab.run().query("group == 'all' and metric == 'r'").set_index("model")["permutations"]
    assert counts.dropna().to_dict() == {"gaussian_process": 10}

    within_sites = MorePermutations("RAVLT_immediate", "gaussian_process", 12, "Site")
    assert lab.compute(more=within_sites) == {("gaussian_process", "permutation"): [19, 20, 21]}

    with pytest.raises(InputError, match="Did you mean 'gaussian_process'"):
        lab.schedule(more=MorePermutations("RAVLT_immediate", "gaussian", 1))
    with pytest.raises(InputError, match="no column 'Sight'"):
        lab.schedule(more=MorePermutations("RAVLT_immediate", "mean", 1, "Sight"))


def test_a_study_of_many_designs(client, tmp_path):
    lab = Lab(
        client,
        tmp_path,
        people=90,
        targets=["MMSE", "Age", "Sex"],
        models=["gaussian_process"],
        conversion=True,
    )
    lab.change_table(lambda table: table.assign(MMSE=table["MMSE"].where(table.index >= 5)))
    table = pd.read_csv(tmp_path / "participants.csv")
    noise = np.random.default_rng(0).normal(size=(90, 3))
    volumes = pd.DataFrame(
        {"ID": table["ID"], "hint": table["Age"] + 3 * noise[:, 0], "a": noise[:, 1]}
    )
    volumes.assign(b=np.where(noise[:, 2] > 1, np.nan, noise[:, 2])).to_csv(
        tmp_path / "v.csv", index=False
    )
    lab.set(
        'subsets = { patients = ["MCI", "ad"] }\ncombine = { both = ["grey_matter", "volumes"] }'
    )
    lab.file.write_text(
        lab.file.read_text()
        + '[features.volumes]\ntable = "v.csv"\n'
        + '[corrections.age]\nconfounds = ["Age"]\nfit_on = "controls"\n'
    )
    metrics = lab.run()

    everyone = metrics.query("group == 'all' and metric in ['r', 'auc']")
    sizes = everyone.groupby(["target", "subset"])["n"].unique().map(list)
    assert sizes["MMSE", "all"] == [85] and sizes["Age", "all"] == [90]
    assert sizes["Age", "patients"] == [(table["DX"] != "CN").sum()]
    assert set(everyone.query("target == 'Sex'")["metric"]) == {"auc"}
    # Age is neither a baseline for itself nor a confound of itself, and patients have no controls.
    assert everyone.query("target == 'Age' and model == 'demographics'")["value"].max() < 0.3
    assert set(everyone.query("correction == 'age'")["target"]) == {"MMSE", "Sex"}
    assert set(everyone.query("correction == 'age'")["subset"]) == {"all"}
    assert everyone.query("subset == 'all'")["ci_low"].notna().all()
    assert {"DX=MCI", "Sex=F", "Site=site1"} <= set(metrics.query("target == 'MMSE'")["group"])
    assert not metrics.query("target == 'Sex'")["group"].str.startswith("Sex").any()

    importances = lab.table("importances").query("target == 'Age' and features == 'volumes'")
    assert importances["feature_name"].iloc[0] == "hint"
    comparisons = lab.table("comparisons").query(
        "target == 'Age' and subset == 'all' and metric == 'q2'"
    )
    added = comparisons.query("features == 'volumes' and model.str.endswith('+demographics')")
    assert (
        added["reference_model"].tolist() == ["demographics"] and added["difference"].item() > 0.5
    )
    assert {"auc", "concordance", "reserve_slope"} <= set(lab.table("findings")["measure"])

    predictions = (
        lab.table("predictions").query("target == 'Age'").merge(table, left_on="id", right_on="ID")
    )
    np.testing.assert_allclose(predictions["observed"], predictions["Age"])


@pytest.mark.parametrize("setting", ['cv = "loo"', 'cv = "site"', 'fold_column = "Sex"'])
def test_fixed_folds_run_once_and_hold_out_what_they_name(lab, setting):
    lab.set(setting)
    assert lab.compute()["mean", "repeat"] == [0]
    analyses = lab.last.workload.analyses
    [units] = lab.last.workload.series(len(analyses) - 1, "repeat").blocks(1)
    table = lab.last.cohort.table
    fold, y = (
        table[{"l": "ID", "s": "Site", "S": "Sex"}[setting.split('"')[1][0]]],
        table["RAVLT_immediate"],
    )
    expected = [y[fold != own].mean() for own in fold]
    np.testing.assert_allclose(units["predicted"][0], expected)


def test_too_few_people_are_refused_with_the_count(lab):
    lab.change_table(lambda t: t.assign(DX=["rare"] * 6 + ["CN"] * 54, Sex=["F"] * 2 + ["M"] * 58))
    lab.set('subsets = { few = ["rare"] }')
    lab.replace('["RAVLT_immediate"]', '["RAVLT_immediate", "Sex"]')
    with pytest.raises(InputError, match=r"(?s)subset few: 6, where.*Sex: 2 are 'F'"):
        lab.schedule()


@pytest.mark.parametrize("stored", ["RAS", "LAS"])
def test_atrophy_in_the_left_hippocampus_heads_the_regions(client, tmp_path, real_data, stored):
    settings = dict(people=120, voxel_size=6, permutations=39, bootstraps=0, repeats=1)
    lab = Lab(client, tmp_path, left_hippocampus_only=True, **settings)
    for path in (tmp_path / "gm").iterdir():
        image = nib.load(path)
        if nib.aff2axcodes(image.affine)[0] != stored[0]:
            image.slicer[::-1].to_filename(path)
    atlas = real_data / "atlas" / "aal.nii"
    lab.set(f'atlas = {{ image = "{atlas}.gz", labels = "{atlas}.txt" }}')
    lab.run()
    assert set(lab.table("regions").groupby("model")["region"].first()) == {"Hippocampus_L"}
    (p_map,) = (nib.load(path) for path in (lab.out / "maps").glob("*association_p.nii.gz"))
    flagged = nib.affines.apply_affine(p_map.affine, np.argwhere(p_map.get_fdata() <= 0.05))
    assert len(flagged) and (flagged[:, 0] < 0).all()


def test_editing_the_code_of_ones_own_estimator_makes_its_units_new(lab, monkeypatch):
    monkeypatch.syspath_prepend(lab.folder)
    (code := lab.folder / "own_step.py").write_text("def step(X):\n    return X\n")
    model = make_pipeline(FunctionTransformer(importlib.import_module("own_step").step), Ridge())
    before = lab.schedule(estimators={"own": model}).unit_folders
    code.write_text("def step(X):\n    return 2 * X\n")
    assert len(set(lab.schedule(estimators={"own": model}).unit_folders) - set(before)) == 1


@pytest.mark.parametrize(
    ("setting", "tested"),
    [
        ("", {"elastic_net", "gaussian_process", *(f"elastic_net+{b}" for b in BASELINES[::2])}),
        ("inference = []", set()),
    ],
)
def test_who_is_tested(lab, setting, tested):
    lab.replace(
        '["gaussian_process", "elastic_net"]', '["stack", "elastic_net", "gaussian_process"]'
    )
    lab.set(setting)
    analyses = lab.schedule().workload.analyses
    assert {a.model for a in analyses if a.bootstraps and a.sets} == tested


def test_too_few_controls_are_refused_before_any_fitting(lab):
    lab.change_table(lambda table: table.assign(DX=["CN"] * 3 + ["AD"] * 57))
    lab.replace(
        "[analysis]", '[corrections.age]\nconfounds = ["Age"]\nfit_on = "controls"\n[analysis]'
    )
    with pytest.raises(InputError, match=r"corrections\.age.*needs 3"):
        lab.schedule()
