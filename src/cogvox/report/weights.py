"""Where the predictions come from: voxels, regions, components and named features."""

from collections.abc import Iterator, Mapping
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cogvox.imaging.regions import CLUSTER_RADIUS, STRONG, STRONGEST_SHARE, UNLABELLED, is_sparse
from cogvox.imaging.space import VoxelSpace
from cogvox.inference.results import MapKey
from cogvox.report.brains import Layer, slices, surface, viewer
from cogvox.report.figures import BLUE, INK, ORANGE, drawn, named_rows
from cogvox.report.outcomes import run_view
from cogvox.report.page import Block, Heading, ReportFigure, Table, Viewer
from cogvox.report.run import ALPHA, DRAWN_TARGETS, ReportedAnalysis, Run
from cogvox.report.tables import MAPS
from cogvox.report.wording import counted, measure, p_text

_MOST_REGIONS = 10
_MOST_NAMED = 15
_RARELY_SELECTED = 0.1


def weight_blocks(run: Run, spaces: Mapping[str, VoxelSpace]) -> Iterator[Block]:
    if "feature_set" not in run.root.coords:
        return
    yield (
        "Weights show what a model used and how steadily. They are not tests, and a feature may "
        "get weight for cancelling noise. The association of each feature with the target is a "
        "separate test, which involves no model."
    )
    yield from filter(None, dict.fromkeys(own.ran.model.about_weights for own in run.fitted()))
    drawn_maps = [
        (target, MapKey(name, response))
        for target in run.targets[:DRAWN_TARGETS]
        for name, response in product(run.study.features, run.outcome(target).response_names)
    ]
    viewed = set()
    for target, key in drawn_maps:
        space = spaces.get(key.feature_set)
        for block in _of_map(run, target, key, space, viewed=target in viewed):
            if isinstance(block, Viewer):
                viewed.add(target)
            yield block
    is_named = run.root["feature_name"].values != ""
    places = {"the folder maps": (~is_named).any(), "importances.csv": is_named.any()}
    if "weight" in run.root:
        yield f"All weights are in {' and '.join(name for name in places if places[name])}."


def _of_map(
    run: Run, target: str, key: MapKey, space: VoxelSpace | None, *, viewed: bool
) -> Iterator[Block]:
    """One feature set's part in one response. A viewer is large, so a target has only one."""
    name, response = key
    correction = main.correction if (main := run.main(target)).features == name else "none"
    analyses = run.fitted(target=target, subset="all", features=name, correction=correction)
    found = {analysis: _importances(run, analysis, key) for analysis in analyses}
    lead = analyses[0]
    weighted = {a: table for a, table in found.items() if "magnitude" in table and not a.silent}
    weighted = {a: table for a, table in weighted.items() if table["magnitude"].any()}
    yield Heading(f"{_subject(run, lead, response)} from {run.names.of(name)}")
    if components := run.record.features[name].components:
        yield (
            f"No weights are given for its {counted(components, 'independent component')}: "
            "each training fold has its own, so they cannot be averaged."
        )
    elif not weighted:
        yield "No model has weights to show: each predicts the mean, or reports none."
    if space is None:
        yield from _named(run, lead, response, found[lead], _dense_and_sparse(run, weighted))
        yield from _component(run, lead, response, found[lead])
        return
    anatomy, ground = _anatomy(run, name, space)
    for analysis, table in _dense_and_sparse(run, weighted).items():
        layers = _layers(table)
        yield ReportFigure(
            run.stem("weights", analysis.name, of=analysis, response=response),
            slices(space, anatomy, layers),
            f"The voxels used{_for(run, analysis, response)}: {run.label(analysis)}",
            f"{_explained(run, analysis, response, table)} {ground}{_doubt(run, analysis)}",
        )
        if not viewed:
            viewed = True
            yield viewer(space, anatomy, layers[0])
        yield from _regions(run, analysis, response)
    yield from _association(run, lead, response, found[lead], space, anatomy, ground)


def _subject(run: Run, analysis: ReportedAnalysis, response: str) -> str:
    return run_view(run, analysis.target).subject(response)


def _for(run: Run, analysis: ReportedAnalysis, response: str) -> str:
    return f" for {run.names.quoted(analysis.target, response)}" if response else ""


def _importances(run: Run, analysis: ReportedAnalysis, key: MapKey) -> pd.DataFrame:
    inside = run.root["feature_set"].values == key.feature_set
    if "response" in run.root:
        inside &= run.root["response"].values == key.response
    columns = {kind: run.array(kind, analysis).values[inside] for kind in MAPS if kind in run.root}
    table = pd.DataFrame(columns, index=run.root["feature_name"].values[inside])
    return table.dropna(axis=1, how="all")


def _is_signed(table: pd.DataFrame) -> bool:
    """A forest's importances are stored as weights, but have no direction."""
    return "pattern" in table or bool((table["weight"] < 0).any())


def _dense_and_sparse(
    run: Run, weighted: dict[ReportedAnalysis, pd.DataFrame]
) -> dict[ReportedAnalysis, pd.DataFrame]:
    """The first model of each kind, leads before others: more of one kind would look alike."""
    first: dict[bool, ReportedAnalysis] = {}
    for analysis in sorted(weighted, key=lambda a: a not in run.shown(a.target)):
        first.setdefault(is_sparse(weighted[analysis]["selection"]), analysis)
    return {analysis: weighted[analysis] for analysis in first.values()}


def _anatomy(run: Run, name: str, space: VoxelSpace) -> tuple[np.ndarray, str]:
    """What maps are drawn on, and a sentence that says so."""
    mean = run.children("mean_maps").get(name)
    ground = "the analysis mask" if mean is None else "the cohort's own mean map"
    values = np.ones(space.mask.sum()) if mean is None else mean["mean"].values
    return values, f"Drawn on {ground}; sides and millimetres are those of the images' headers."


def _layers(table: pd.DataFrame) -> list[Layer]:
    signed = _is_signed(table)
    title = "Mean weight" if signed else "Mean importance"
    if not is_sparse(table["selection"]):
        titles = {"pattern": "Haufe pattern", "weight": title}
        return [
            Layer(name, _largest(table[kind]), signed)
            for kind, name in titles.items()
            if kind in table
        ]
    kept = table.where(table["selection"] >= min(_RARELY_SELECTED, table["selection"].max()))
    return [
        Layer(title, kept["weight"].to_numpy(), signed),
        Layer("Selection probability", kept["selection"].to_numpy(), signed=False, limit=1),
    ]


def _largest(values: pd.Series) -> np.ndarray:
    return values.where(values.abs() >= values.abs().quantile(1 - STRONGEST_SHARE)).to_numpy()


def _explained(run: Run, analysis: ReportedAnalysis, response: str, table: pd.DataFrame) -> str:
    higher = run_view(run, analysis.target).direction(response)
    weights = f"Weights are in SDs of the target per SD of the voxel; red goes with {higher}."
    weights = f"{weights} {analysis.ran.model.about_weights}".strip()
    if not _is_signed(table):
        weights = "Importances have no direction."
    if is_sparse(table["selection"]):
        return (
            f"{weights} Selection probability is the share of fits that used the voxel; those "
            f"under {_RARELY_SELECTED:.0%} are hidden."
        )
    if "pattern" in table:
        weights += " The pattern, a voxel's covariance with the prediction, is easier to interpret."
    return f"{weights} The strongest {STRONGEST_SHARE:.0%} of voxels are shown."


def _doubt(run: Run, analysis: ReportedAnalysis) -> str:
    if run.failed_its_test(analysis):
        return " This model was not shown to beat chance, so this may be noise."
    return ""


def _regions(run: Run, analysis: ReportedAnalysis, response: str) -> Iterator[Table]:
    table = run.table("regions", analysis)
    if "response" in table:
        table = table[table["response"] == response]
    if table.empty:
        return
    ranked_by = table["ranked_by"].iloc[0]
    outside = table.loc[table["region"] == UNLABELLED, "voxels"].sum() / table["voxels"].sum()
    table = table[table["x"].notna() & (table["region"] != UNLABELLED)][:_MOST_REGIONS]
    digits = 3 if table["magnitude"].max() >= STRONG else 5
    rows = [
        {
            "Region": row["region"],
            "Voxels": f"{row['voxels']:,}",
            "Strong voxels": f"{row['strong_voxels']:,}",
            "Largest magnitude": f"{row['magnitude']:.{digits}f} "
            f"[{row['magnitude_low']:.{digits}f}, {row['magnitude_high']:.{digits}f}]",
            "Pattern": measure(row["pattern"]),
            "Sign": "+" if row["sign"] > 0 else "−",
            "Peak (mm)": ", ".join(str(round(row[axis])) for axis in "xyz"),
        }
        for row in table.to_dict("records")
    ]
    if rows:
        atlas = run.study.analysis.atlas
        strong = f"have a mean absolute weight (magnitude) of at least {STRONG}"
        if ranked_by == "pattern":
            strong = f"are the {STRONGEST_SHARE:.0%} with the largest pattern"
        remark = (
            f"A cluster is the strong voxels of one sign within {CLUSTER_RADIUS} mm of a peak. "
        )
        remark += 'For named regions, set atlas = "aal" in the study file.'
        if atlas:
            remark = f"{outside:.0%} of the voxels lie outside the atlas."
            remark += " Check that the maps are in its space." * bool(outside > 0.5)
        what = ("regions" if atlas else "clusters") + _for(run, analysis, response)
        yield Table(
            pd.DataFrame(rows).drop(
                columns=[] if atlas or ranked_by != "pattern" else "Strong voxels"
            ),
            f"Leading {what}: {run.label(analysis)}",
            f"Ranked by {ranked_by}. Strong voxels {strong}. Brackets hold 95% of fits, and are "
            f"not confidence intervals. {remark}",
            sources=("regions",),
        )


def _association(
    run: Run,
    analysis: ReportedAnalysis,
    response: str,
    table: pd.DataFrame,
    space: VoxelSpace,
    anatomy: np.ndarray,
    ground: str,
) -> Iterator[Block]:
    if "association_p" not in table:
        return
    significant, subject = table["association_p"] <= ALPHA, _subject(run, analysis, response)
    found = f"associated with {subject} at a family-wise p of {ALPHA} or less"
    if not significant.any():
        yield f"No single voxel is {found}, {_given(run, analysis)}."
        return
    values = table["association"].where(significant).to_numpy()
    yield ReportFigure(
        run.stem(
            "association", analysis.target_stem, analysis.features, of=analysis, response=response
        ),
        slices(space, anatomy, [Layer("Association: correlation with the target", values)]),
        "Association, not model weights",
        f"{counted(significant.sum(), 'voxel is', 'voxels are')} {found}, "
        f"{_given(run, analysis)}. {ground}",
    )


def _named(
    run: Run,
    lead: ReportedAnalysis,
    response: str,
    first: pd.DataFrame,
    weighted: dict[ReportedAnalysis, pd.DataFrame],
) -> Iterator[Block]:
    for analysis, table in weighted.items():
        top = table[table["magnitude"] > 0].nlargest(_MOST_NAMED, "magnitude")
        top = top.rename(run.names.group)
        if len(top) < 2:
            yield f"Used by {analysis.model_name}: {''.join(top.index) or 'none of these'}."
            continue
        yield ReportFigure(
            run.stem("importances", analysis.name, of=analysis, response=response),
            _bars(top),
            f"The features used most{_for(run, analysis, response)}: {run.label(analysis)}",
            "Bars are means over fits, and lines hold 95% of fits. "
            + ("Orange raises the prediction and blue lowers it. " if _is_signed(top) else "")
            + f"importances.csv has every feature.{_doubt(run, analysis)}",
        )
    if "association_p" in first:
        top = first.loc[first["association"].dropna().abs().nlargest(_MOST_NAMED).index]
        cells = {
            "Feature": top.index.map(run.names.group),
            "Correlation": top["association"].map(measure),
            "Family-wise p": top["association_p"].map(p_text),
        }
        title = f"Association of single features{_for(run, lead, response)}, not model weights"
        higher = run_view(run, lead.target).direction(response)
        caption = f"Correlations {_given(run, lead)}. A positive one goes with {higher}."
        yield Table(pd.DataFrame(cells), title, caption, folded=True, sources=("importances",))


def _given(run: Run, analysis: ReportedAnalysis) -> str:
    columns = analysis.ran.association_given
    return f"allowing for {run.names.listed(columns)}" if columns else "with no confound removed"


@drawn
def _bars(top: pd.DataFrame) -> Figure:
    figure, [panel], rows = named_rows(top.index.tolist())
    signed = _is_signed(top)
    colours = np.where(top["weight"] > 0, ORANGE, BLUE) if signed else "#9aa7b4"
    panel.barh(rows, top["magnitude"], 0.135, color=colours, alpha=0.75)
    panel.hlines(rows, top["magnitude_low"], top["magnitude_high"], color=INK, linewidth=0.7)
    panel.set_xlabel("Mean absolute standardised weight" if signed else "Mean importance")
    return figure


def _component(
    run: Run, analysis: ReportedAnalysis, response: str, table: pd.DataFrame
) -> Iterator[ReportFigure]:
    components = run.children("components").get(analysis.features)
    if components is None or components.attrs["target"] != analysis.target:
        return
    if "association" not in table:
        return
    associations = table["association"].reindex(components["component"].values).fillna(0)
    name = associations.abs().idxmax()
    loadings = components["loading"].sel(component=name)
    yield ReportFigure(
        run.stem(
            "component", analysis.target_stem, analysis.features, of=analysis, response=response
        ),
        surface({side: loadings.sel(side=side).values for side in loadings["side"].values}),
        f"The thickness component most associated with {_subject(run, analysis, response)}",
        f"Loadings of {name} (r = {measure(associations[name])}) on fsaverage. It was fitted on "
        "everyone for this picture; each model fitted its own components in its training fold.",
    )
