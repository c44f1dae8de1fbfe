"""The results as tidy tables."""

import pandas as pd
import xarray as xr

from cogvox.outcomes import Outcome
from cogvox.results.children import STORED_AS
from cogvox.results.record import Record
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
_TEST = ["p_value", "p_error", "permutations"]
_PAPER = ["paper_value", "paper_ci_low", "paper_ci_high", "paper_p_value"]


def child_table(results: xr.DataTree, name: str) -> pd.DataFrame:
    """One of the results' tables; empty if the run has nothing for it.

    Parameters
    ----------
    results : xarray.DataTree
    name : str
        Such as `comparisons`, `excluded` or `regions`.

    Examples
    --------
    >>> from cogvox.report.tables import child_table
    >>> list(child_table(results, "excluded"))
    ['id', 'target', 'reason']
    """
    if name not in results.children:
        return pd.DataFrame()
    stored = results.children[name].to_dataset(inherit=False)
    return pd.DataFrame({c: stored[STORED_AS.get(c, c)].values for c in stored.attrs["columns"]})


def metric_table(results: xr.DataTree) -> pd.DataFrame:
    """A row per analysis, group and metric. A p stands in the group whose statistic it tests.

    Everyone's row has the study's own test too, and names that group; and the papers' variants.
    """
    root = results.to_dataset()
    table = _long(root[["value", "ci_low", "ci_high", "n", "split_sd"]], "group", "metric")
    table = table[table["value"].notna()].astype({"n": int})
    tests, keys = _tests(root), ["analysis", "group", "metric"]
    places = [tests[tests["is_own"]].assign(group="all"), tests.assign(group=tests["tested_group"])]
    placed = pd.concat(places).drop_duplicates(keys)[[*keys, *_TEST, "tested_group"]]
    everyone = _long(root[_PAPER], "metric").assign(group="all")
    for column, own in tests[tests["within"] != ""].groupby("within"):
        p = own.drop_duplicates(["analysis", "metric"])[["analysis", "metric", "p_value"]]
        everyone = everyone.merge(p.rename(columns={"p_value": f"p_value_within_{column}"}), "left")
    table = table.merge(everyone, how="left").merge(placed, how="left")
    table = table.astype({"permutations": "Int64"})
    first = [*LABELS, "group", "metric", "value", "ci_low", "ci_high", "p_value", "n"]
    first += ["p_error", "permutations", "split_sd"]
    return table[[*first, *table.columns.drop([*first, "analysis"])]]


def _tests(root: xr.Dataset) -> pd.DataFrame:
    """A row per analysis, null distribution and metric that has a p."""
    nulls = pd.DataFrame(
        _nulls(root), columns=["analysis", "strata", "tested_group", "is_own", "within"]
    )
    tests = _long(root[_TEST], "strata", "metric")[["analysis", "strata", "metric", *_TEST]]
    return tests.dropna(subset="p_value").astype({"strata": object}).merge(nulls)


def _nulls(root: xr.Dataset) -> list[tuple[str, str, str, bool, str]]:
    if "record" not in root.attrs:  # results of 0.2.0, whose tests were all of the pooled statistic
        own = root.attrs["strata"]
        return [
            (name, strata, "all", strata == own, "" if strata in (own, "none") else strata)
            for name in root["analysis"].values
            for strata in sorted(root["strata"].values, key=own.__ne__)
        ]
    return [
        (name, null.strata, null.group, null is ran.nulls[0], next(iter(null.within), ""))
        for name, ran in Record.model_validate_json(root.attrs["record"]).analyses.items()
        for null in ran.nulls
    ]


def prediction_table(results: xr.DataTree) -> pd.DataFrame:
    """A row per analysis and ID. Some outcomes have further columns, such as probabilities."""
    root = results.to_dataset()
    further = root["estimates"].to_dataset("quantity") if "estimates" in root else xr.Dataset()
    table = _long(root[["observed", "predicted"]].merge(further), "id")
    table = table[table["observed"].notna()]
    outcomes = _outcomes(root)
    parts = [
        own.assign(**outcomes[name].labelled(own)) if name in outcomes else own
        for name, own in table.groupby("analysis", sort=False)
    ]
    table = pd.concat(parts)
    first = ["id", *LABELS, "observed", "predicted"]
    if len(gaps := child_table(results, "gaps")):  # trained on controls, and everyone predicted
        table = pd.concat([gaps, table]).drop_duplicates(["id", *LABELS])
    return table[[*first, *table.columns.drop([*first, "analysis"])]].reset_index(drop=True)


def _outcomes(root: xr.Dataset) -> dict[str, Outcome]:
    if "record" not in root.attrs:
        return {}
    record = Record.model_validate_json(root.attrs["record"])
    return {name: ran.outcome for name, ran in record.analyses.items()}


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
    by_response = ["response"] if "response" in table else []
    ranked = table.sort_values(["order", *by_response, "rank"], kind="stable")
    return ranked[[*LABELS, *by_response, "feature_set", "feature_name", *names]]


def _long(dataset: xr.Dataset, *dimensions: str) -> pd.DataFrame:
    return dataset.to_dataframe(["analysis", *dimensions]).reset_index()
