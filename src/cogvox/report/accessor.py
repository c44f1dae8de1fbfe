"""`results.cogvox`: the results as the tables that a run writes."""

import pandas as pd
import xarray as xr

from cogvox.report.tables import child_table, importance_table, metric_table, prediction_table


@xr.register_datatree_accessor("cogvox")
class ResultTables:
    """Tables of the results of `evaluate`, `run_study` and `open_results`.

    Each has the columns of the CSV file of its name. They begin with the labels of an analysis:
    `target`, `subset`, `features`, `correction` and `model`.

    Examples
    --------
    >>> results = cogvox.open_results("out")
    >>> results.cogvox.metrics.query("group == 'all' and metric == 'r'")[["model", "value"]]
    ... # doctest: +SKIP
    """

    def __init__(self, results: xr.DataTree) -> None:
        self._results = results

    @property
    def metrics(self) -> pd.DataFrame:
        """A row for each analysis, `group` and `metric`: its `value`, interval and `p_value`.

        Examples
        --------
        >>> "ci_low" in results.cogvox.metrics
        True
        """
        return metric_table(self._results).reset_index(drop=True)

    @property
    def predictions(self) -> pd.DataFrame:
        """A row for each analysis and `id`: `observed`, and `predicted` out of fold.

        Examples
        --------
        >>> by_model = results.cogvox.predictions.groupby("model")["predicted"].mean()
        """
        return prediction_table(self._results)

    @property
    def comparisons(self) -> pd.DataFrame:
        """Each analysis less each of its references, with an interval and Holm's p.

        Examples
        --------
        >>> better = results.cogvox.comparisons.query("p_holm <= 0.05 and difference > 0")
        """
        return self.table("comparisons")

    @property
    def importances(self) -> pd.DataFrame:
        """The weight of each feature that has a name, strongest first. Voxels are in the maps.

        Examples
        --------
        >>> strongest = results.cogvox.importances.groupby("model").head(3)
        """
        return importance_table(self._results).reset_index(drop=True)

    @property
    def notes(self) -> list[str]:
        """What you should know about the inputs, such as rows that were left out.

        Examples
        --------
        >>> text = " ".join(results.cogvox.notes)
        """
        return list(self._results.attrs["notes"])

    def table(self, name: str) -> pd.DataFrame:
        """Any other table; empty if the run has nothing for it.

        Parameters
        ----------
        name : str
            Such as `calibration`, `net_benefit`, `subgroups`, `learning_curve`, `excluded`,
            `confusion`, `regions`, `misses`, `intervals`, `findings` or `gap`.

        Examples
        --------
        >>> list(results.cogvox.table("excluded"))
        ['id', 'target', 'reason']
        """
        if name in ("cohort", "flow", "tripod"):
            from cogvox.report.files import WORDED  # it needs matplotlib
            from cogvox.report.run import Run

            return WORDED[name](Run(self._results))
        return child_table(self._results, name)
