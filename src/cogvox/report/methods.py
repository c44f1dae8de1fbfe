"""The methods and their references, written from the record of what ran."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial

from cogvox.report import curves, gap, subgroups, usefulness
from cogvox.report.clinic import reserve_blocks
from cogvox.report.outcomes import view_of
from cogvox.report.page import Block, Heading
from cogvox.report.run import Run
from cogvox.report.statistics import baseline_methods, correction_methods, validation_methods
from cogvox.report.table_quality import table_quality_methods
from cogvox.report.wording import listed

REFERENCES = {
    "Clark et al. 2016": "Novel verbal fluency scores and structural brain imaging for prediction "
    "of cognitive outcome in mild cognitive impairment. Alzheimer's & Dementia: DADM 2:113–122.",
    "Collins et al. 2024": "TRIPOD+AI statement: updated guidance for reporting clinical "
    "prediction models that use regression or machine learning methods. BMJ 385:e078378.",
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
    "Tzourio-Mazoyer et al. 2002": "Automated anatomical labeling of activations in SPM using a "
    "macroscopic anatomical parcellation of the MNI MRI single-subject brain. NeuroImage "
    "15:273–289.",
    "Vickers and Elkin 2006": "Decision curve analysis: a novel method for evaluating prediction "
    "models. Medical Decision Making 26:565–574.",
}
_CHECKLIST = "A checklist follows the items of TRIPOD+AI (Collins et al. 2024)."
_ATLASES = {
    "aal": "the AAL atlas for SPM12 (Tzourio-Mazoyer et al. 2002)",
    "harvard_oxford": "FSL's Harvard-Oxford atlases, cortical and subcortical, at 25% probability",
}


def methods_blocks(run: Run) -> Iterator[Block]:
    judged = [
        sentence
        for target in run.targets
        if len(run.table("calibration"))
        for sentence in usefulness.methods(run.outcome(target))
    ]
    parts = (
        [*_features(run), *_models(run)],
        [*baseline_methods(run), *correction_methods(run), *run.departures],
        [*validation_methods(run), *_interpretation(run)],
        [*judged, *subgroups.methods(run), *curves.methods(run), _CHECKLIST],
    )
    of_models = {k: text for a in run.analyses for k, text in a.ran.model.references.items()}
    return with_references(parts, of_models)


def with_references(parts: Iterable[Iterable[str]], further: Mapping[str, str]) -> Iterator[Block]:
    """A paragraph for each part's sentences, then the works that they cite."""
    paragraphs = [" ".join(dict.fromkeys(sentences)) for sentences in parts]
    yield from paragraphs
    works = sorted({**REFERENCES, **further}.items())
    if cited := [f"{key}. {text}" for key, text in works if key in " ".join(paragraphs)]:
        yield Heading("References")
        yield from cited


def _features(run: Run) -> Iterator[str]:
    yield f"We predicted {run.names.listed(run.targets)} with cogvox {run.results.attrs['cogvox']}."
    for name in run.study.features:
        ran = run.record.features[name]
        yield from (own.replace(f"({name})", f"({run.names.of(name)})") for own in ran.methods)
        if ran.limited:
            yield from table_quality_methods(run, name)
        if ran.missing:
            shown = run.names.of(name)
            yield f"Missing values in {shown} were filled with the training fold's means."
    for name, members in run.study.analysis.combine.items():
        yield f"The set {run.names.of(name)} combined {run.names.listed(members)}."


def _models(run: Run) -> Iterator[str]:
    fitted = run.fitted()
    described = list(dict.fromkeys(analysis.ran.model.description for analysis in fitted))
    yield f"We fitted {listed(described, comma='; ')}."
    if unscaled := list(dict.fromkeys(name for own in fitted for name in own.ran.unscaled)):
        corrected = any(own.ran.paper or own.ran.harmonised for own in fitted)
        unless = ", except where a correction had changed them" if corrected else ""
        yield f"Kernels took the voxels of {run.names.listed(unscaled)} unscaled{unless}."
        if others := [name for name in run.study.features if name not in unscaled]:
            yield f"They took the features of {run.names.listed(others)} standardised."
    if run.study.analysis.train_on == "controls":
        yield gap.METHOD
    for analysis in fitted:
        if analysis.ran.candidates:
            offered = run.names.listed(analysis.ran.candidates)
            yield f"Uncorrected, the ensemble could also select {offered}."
    for analysis in fitted:
        is_usual = analysis.outcome == run.outcome(analysis.target)
        view = view_of(analysis.outcome, analysis.target, run.names)
        yield from view.methods(view.name + f" in {run.names.of(analysis.subset)}" * (not is_usual))
    for target, made in run.study.derived_targets.items():
        name, score = run.names.of(target), run.names.of(made.score or "")
        if made.slope_of:
            yield (
                f"{name} was each person's least-squares slope of {score} a year, from the scan on."
            )
        elif made.value_of:
            yield (f"{name} was {score} at the visit nearest to {made.at:g} months after the scan.")
    analysed = {analysis.subset for analysis in fitted}
    if subsets := {n: own for n, own in run.study.analysis.subsets.items() if n in analysed}:
        shown = partial(run.names.value, run.study.participants.diagnosis or "")
        named = [f"{run.names.of(n)} ({', '.join(map(shown, own))})" for n, own in subsets.items()]
        yield f"Analyses were repeated within {listed(named)}."


def _interpretation(run: Run) -> Iterator[str]:
    if "pattern" in run.root and run.root["pattern"].notnull().any():
        yield "Weights were averaged over fits, and turned into patterns (Haufe et al. 2014)."
    if isinstance(atlas := run.study.analysis.atlas, str) and len(run.table("regions")):
        yield f"Regions were those of {_ATLASES[atlas]}."
    if "association_p" in run.root and run.root["association_p"].notnull().any():
        yield (
            "Each feature's association with the target was tested by permutation of the maximum "
            "statistic (Nichols and Holmes 2002)."
        )
    if len(margins := run.table("intervals")):
        by_diagnosis = margins["by"].map(run.names.split).notna().any()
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
    if any(reserve_blocks(run)):
        yield (
            "For cognitive reserve, the score was regressed on its prediction and on education "
            "(after Stonnington et al. 2010)."
        )
