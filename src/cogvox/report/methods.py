"""The methods and their references, written from the record of what ran."""

from collections.abc import Iterator

from cogvox.report import gap
from cogvox.report.outcomes import view_of
from cogvox.report.page import Block, Heading
from cogvox.report.run import Run
from cogvox.report.statistics import baseline_methods, correction_methods, validation_methods
from cogvox.report.table_quality import table_quality_methods
from cogvox.report.wording import listed

REFERENCES = {
    "Clark et al. 2016": "Novel verbal fluency scores and structural brain imaging for prediction "
    "of cognitive outcome in mild cognitive impairment. Alzheimer's & Dementia: DADM 2:113–122.",
    "DeLong et al. 1988": "Comparing the areas under two or more correlated receiver operating "
    "characteristic curves: a nonparametric approach. Biometrics 44:837–845.",
    "Hand and Till 2001": "A simple generalisation of the area under the ROC curve for multiple "
    "class classification problems. Machine Learning 45:171–186.",
    "Harrell et al. 1982": "Evaluating the yield of medical tests. JAMA 247:2543–2546.",
    "Haufe et al. 2014": "On the interpretation of weight vectors of linear models in multivariate "
    "neuroimaging. NeuroImage 87:96–110.",
    "Holm 1979": "A simple sequentially rejective multiple test procedure. Scandinavian Journal of "
    "Statistics 6:65–70.",
    "Johnson et al. 2007": "Adjusting batch effects in microarray expression data using empirical "
    "Bayes methods. Biostatistics 8:118–127.",
    "Moradi et al. 2017": "Rey's Auditory Verbal Learning Test scores can be predicted from whole "
    "brain MRI in Alzheimer's disease. NeuroImage: Clinical 13:415–427.",
    "Nichols and Holmes 2002": "Nonparametric permutation tests for functional neuroimaging: a "
    "primer with examples. Human Brain Mapping 15:1–25.",
    "Tibshirani and Efron 2002": "Pre-validation and inference in microarrays. Statistical "
    "Applications in Genetics and Molecular Biology 1, article 1.",
    "Stonnington et al. 2010": "Predicting clinical scores from magnetic resonance scans in "
    "Alzheimer's disease. NeuroImage 51:1405–1413.",
}


def methods_blocks(run: Run) -> Iterator[Block]:
    parts = (
        [*_features(run), *_models(run)],
        [*baseline_methods(run), *correction_methods(run), *run.record.departures],
        [*validation_methods(run), *_interpretation(run)],
    )
    paragraphs = [" ".join(dict.fromkeys(sentences)) for sentences in parts]
    yield from paragraphs
    yield Heading("References")
    of_models = {k: text for a in run.analyses for k, text in a.ran.model.references.items()}
    for key, reference in sorted((REFERENCES | of_models).items()):
        if any(key in paragraph for paragraph in paragraphs):
            yield f"{key}. {reference}"


def _features(run: Run) -> Iterator[str]:
    yield f"We predicted {listed(run.targets)} with cogvox {run.results.attrs['cogvox']}."
    for name in run.study.features:
        ran = run.record.features[name]
        yield from ran.methods
        if ran.limited:
            yield from table_quality_methods(run, name)
        if ran.missing:
            yield f"Missing values in {name} were filled with the training fold's means."
    for name, members in run.study.analysis.combine.items():
        yield f"The set {name} combined {listed(members)}."


def _models(run: Run) -> Iterator[str]:
    fitted = run.fitted()
    described = list(dict.fromkeys(analysis.ran.model.description for analysis in fitted))
    yield f"We fitted {listed(described, comma='; ')}."
    if unscaled := list(dict.fromkeys(name for own in fitted for name in own.ran.unscaled)):
        corrected = any(own.ran.paper or own.ran.harmonised for own in fitted)
        unless = ", except where a correction had changed them" if corrected else ""
        yield f"Kernels took the voxels of {listed(unscaled)} unscaled{unless}."
        if others := [name for name in run.study.features if name not in unscaled]:
            yield f"They took the features of {listed(others)} standardised."
    if run.study.analysis.train_on == "controls":
        yield gap.METHOD
    for analysis in fitted:
        if analysis.ran.candidates:
            yield f"Uncorrected, the ensemble could also select {listed(analysis.ran.candidates)}."
    for analysis in fitted:
        is_usual = analysis.outcome == run.outcome(analysis.target)
        whose = analysis.target if is_usual else f"{analysis.target} in {analysis.subset}"
        yield from view_of(analysis.outcome).methods(whose)
    for name, made in run.study.derived_targets.items():
        if made.slope_of:
            yield (
                f"{name} was each person's least-squares slope of {made.slope_of} a year, from the "
                "scan on."
            )
        elif made.value_of:
            yield (
                f"{name} was {made.value_of} at the visit nearest to {made.at:g} months after the "
                "scan."
            )
    analysed = {analysis.subset for analysis in fitted}
    if subsets := {n: own for n, own in run.study.analysis.subsets.items() if n in analysed}:
        named = [f"{name} ({', '.join(labels)})" for name, labels in subsets.items()]
        yield f"Analyses were repeated within {listed(named)}."


def _interpretation(run: Run) -> Iterator[str]:
    if "pattern" in run.root and run.root["pattern"].notnull().any():
        yield "Weights were averaged over fits, and turned into patterns (Haufe et al. 2014)."
    if "association_p" in run.root and run.root["association_p"].notnull().any():
        yield (
            "Each feature's association with the target was tested by permutation of the maximum "
            "statistic (Nichols and Holmes 2002)."
        )
    if len(margins := run.table("intervals")):
        by_diagnosis = margins["diagnosis_low"].notna().any()
        yield (
            "Intervals for one person came from the out-of-fold errors, "
            + (
                "within each diagnosis where it could be used, and otherwise "
                if by_diagnosis
                else ""
            )
            + "scaled to the predicted score."
        )
    findings = run.table("findings")
    measured = set(findings.loc[findings["value"].notna(), "measure"]) if len(findings) else set()
    if run.study.conversion and (run.children("conversion") or "conversion" in run.targets):
        yield (
            "MCI was called progressive if dementia followed within "
            f"{run.study.conversion.horizon:g} months without reversion, and stable if it lasted "
            "throughout a follow-up at least that long (Moradi et al. 2017)."
        )
    ways = {
        "auc": "by AUC (DeLong et al. 1988)",
        "concordance": "by concordance with its timing (Harrell et al. 1982)",
    }
    if judged := [way for measure, way in ways.items() if measure in measured]:
        yield f"Scores were judged as predictors of conversion {listed(judged)}."
    if "reserve_slope" in measured:
        yield (
            "For cognitive reserve, the score was regressed on its prediction and on education "
            "(after Stonnington et al. 2010)."
        )
