"""The results as tidy tables."""

import pandas as pd
import xarray as xr

from cogvox.study.analysis import LABELS

MAPS = (
    "weight",
    "magnitude",
    "magnitude_low",
    "magnitude_high",
    "selection",
    "sign_consistency",
    "bootstrap_sd",
    "pattern",
    "association",
    "association_p",
)
_STORED_AS = {"id": "row_id", "metric": "row_metric"}
"""A child of the results would inherit the root's coordinates of these names."""
_PAPER = ["paper_value", "paper_ci_low", "paper_ci_high", "paper_p_value"]


def child_table(results: xr.DataTree, name: str) -> pd.DataFrame:
    """One of the tables that `storage.results` lists; empty if the run has nothing for it."""
    if name not in results.children:
        return pd.DataFrame()
    stored = results.children[name].to_dataset(inherit=False)
    return pd.DataFrame({c: stored[_STORED_AS.get(c, c)].values for c in stored.attrs["columns"]})


def as_child(table: pd.DataFrame) -> xr.Dataset:
    columns = {
        _STORED_AS.get(name, name): (
            "row",
            column.to_numpy() if column.dtype.kind in "biuf" else _text(column),
        )
        for name, column in table.items()
    }
    return xr.Dataset(columns, attrs={"columns": list(table.columns)})


def metric_table(results: xr.DataTree) -> pd.DataFrame:
    """A row per analysis, group and metric. Tests and the papers' variants concern everyone."""
    root = results.to_dataset()
    table = _long(root[["value", "ci_low", "ci_high", "n", "split_sd"]], "group", "metric")
    table = table[table["value"].notna()].astype({"n": int})
    tests = root[["p_value", "p_error", "permutations"]]
    own = root.attrs["strata"]
    overall = root[_PAPER].merge(
        tests.reindex(strata=[own]).squeeze("strata", drop=True), compat="override"
    )
    for strata in root.indexes["strata"].drop(own, errors="ignore"):
        name = "p_value_unstratified" if strata == "none" else f"p_value_within_{strata}"
        overall[name] = tests["p_value"].sel(strata=strata, drop=True)
    everyone = _long(overall, "metric").assign(group="all")
    table = table.merge(everyone, how="left").astype({"permutations": "Int64"})
    first = [*LABELS, "group", "metric", "value", "ci_low", "ci_high", "p_value", "n"]
    first += ["p_error", "permutations", "split_sd"]
    return table[[*first, *table.columns.drop([*first, "analysis"])]]


def prediction_table(results: xr.DataTree) -> pd.DataFrame:
    table = _long(results.to_dataset()[["observed", "predicted"]], "id")
    return table.loc[table["observed"].notna(), ["id", *LABELS, "observed", "predicted"]]


def importance_table(results: xr.DataTree) -> pd.DataFrame:
    """The importances of features that have names, strongest first within each analysis."""
    root = results.to_dataset()
    names = [name for name in MAPS if name in root]
    if not names:
        return pd.DataFrame()
    table = _long(root[names].isel(feature=root["feature_name"].to_numpy() != ""), "feature")
    table = table.dropna(how="all", subset=names)
    table["order"] = pd.factorize(table["analysis"])[0]
    table["rank"] = -table["magnitude" if "magnitude" in names else "association"].abs()
    ranked = table.sort_values(["order", "rank"], kind="stable")
    return ranked[[*LABELS, "feature_set", "feature_name", *names]]


def _long(dataset: xr.Dataset, *dimensions: str) -> pd.DataFrame:
    return dataset.to_dataframe(["analysis", *dimensions]).reset_index()


def _text(column: pd.Series) -> object:
    return column.astype(object).where(column.notna(), "").astype(str).to_numpy(object)
