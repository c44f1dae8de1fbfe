"""The methods and their references, written from the record of what ran."""

from collections.abc import Iterator, Mapping

from cogvox.imaging.space import MASK_THRESHOLD, VoxelSpace
from cogvox.report.page import Block, Heading
from cogvox.report.record import FeatureRecord
from cogvox.report.run import Run
from cogvox.report.statistics import baseline_methods, correction_methods, validation_methods
from cogvox.report.table_quality import table_quality_methods
from cogvox.report.wording import counted, cut_rule, listed
from cogvox.study.inputs import T1Features, VoxelSettings

REFERENCES = {
    "Clark et al. 2016": "Novel verbal fluency scores and structural brain imaging for prediction "
    "of cognitive outcome in mild cognitive impairment. Alzheimer's & Dementia: DADM 2:113–122.",
    "DeLong et al. 1988": "Comparing the areas under two or more correlated receiver operating "
    "characteristic curves: a nonparametric approach. Biometrics 44:837–845.",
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
    "Rasmussen and Williams 2006": "Gaussian Processes for Machine Learning. MIT Press.",
    "Stonnington et al. 2010": "Predicting clinical scores from magnetic resonance scans in "
    "Alzheimer's disease. NeuroImage 51:1405–1413.",
    "Tipping 2001": "Sparse Bayesian learning and the relevance vector machine. Journal of Machine "
    "Learning Research 1:211–244.",
    "Zou and Hastie 2005": "Regularization and variable selection via the elastic net. Journal of "
    "the Royal Statistical Society B 67:301–320.",
}
_MODELS = {
    "gaussian_process": "a Gaussian process with a linear kernel, its noise ratio set by the "
    "evidence (Rasmussen and Williams 2006)",
    "elastic_net": "an elastic net with mixing 0.5, its penalty chosen by the mean absolute error "
    "of an inner cross-validation (Zou and Hastie 2005; Moradi et al. 2017)",
    "kernel_rvr": "relevance vector regression on a linear kernel (Tipping 2001; "
    "Stonnington et al. 2010)",
    "rvr": "relevance vector regression on the features (Tipping 2001)",
    "stack": "a blend of a Gaussian process and an elastic net, weighted on inner out-of-fold "
    "predictions (Rasmussen and Williams 2006; Zou and Hastie 2005)",
    "clark_ensemble": "an ensemble of forests, support vector machines, naive Bayes and "
    "perceptrons on features selected by a forest (Clark et al. 2016)",
}
_SUBSTITUTES = {
    "frequency": "word frequencies from wordfreq",
    "proximity": "the inverse distance between words as their proximity",
    "orthographic": "the edit distance of letters",
    "phonological": "the edit distance of phonemes",
    "semantic": "the cosine of a language model's word vectors",
}


def methods_blocks(run: Run, spaces: Mapping[str, VoxelSpace]) -> Iterator[Block]:
    parts = (
        [*_features(run, spaces), *_models(run)],
        [*baseline_methods(run), *correction_methods(run), *run.record.departures],
        [*validation_methods(run), *_interpretation(run)],
    )
    paragraphs = [" ".join(dict.fromkeys(sentences)) for sentences in parts]
    yield from paragraphs
    yield Heading("References")
    for key, reference in REFERENCES.items():
        if any(key in paragraph for paragraph in paragraphs):
            yield f"{key}. {reference}"


def _features(run: Run, spaces: Mapping[str, VoxelSpace]) -> Iterator[str]:
    yield f"We predicted {listed(run.targets)} with cogvox {run.results.attrs['cogvox']}."
    for name, settings in run.study.features.items():
        ran = run.record.features[name]
        if isinstance(settings, VoxelSettings):
            steps = ["segmented from T1 scans"] * isinstance(settings, T1Features)
            if settings.smoothing_fwhm:
                steps.append(f"smoothed ({settings.smoothing_fwhm:g} mm FWHM)")
            if settings.voxel_size:
                steps.append(f"resampled to {settings.voxel_size:g} mm")
            default = f"masked where the cohort's mean was at least {MASK_THRESHOLD}"
            steps.append("masked with a given image" if settings.mask else default)
            size = f", leaving {spaces[name].mask.sum():,} voxels" if name in spaces else ""
            yield f"Maps ({name}) were {listed(steps)}{size}."
        elif ran.tasks:
            yield from _word_lists(name, ran)
        elif ran.components:
            components = counted(ran.components, "independent component")
            yield f"Thicknesses ({name}) were reduced to {components} in each training fold."
        if ran.limited:
            yield from table_quality_methods(run, name)
        if ran.missing:
            yield f"Missing values in {name} were filled with the training fold's means."
    for name, members in run.study.analysis.combine.items():
        yield f"The set {name} combined {listed(members)}."


def _word_lists(name: str, ran: FeatureRecord) -> Iterator[str]:
    tasks = [f"letter {task.upper()}" if len(task) == 1 else task for task in ran.tasks]
    yield (
        f"Word lists ({name}) for {listed(tasks)} gave {counted(ran.scores, 'score')}, after those "
        "of Clark et al. 2016."
    )
    if ran.substitutes:
        used = listed([_SUBSTITUTES[kind] for kind in ran.substitutes])
        yield (
            f"As substitutes for that paper's resources we used {used}, so the values are not "
            "comparable with its own."
        )
    if ran.built_in_lexicons:
        yield (
            f"Words for {listed(ran.built_in_lexicons)} were judged by cogvox's lexicon, which is "
            "model-labelled and is not a published scheme."
        )
    if ran.own_lexicons:
        yield f"Words for {listed(ran.own_lexicons)} were judged by the study's own scheme."


def _models(run: Run) -> Iterator[str]:
    fitted = run.fitted()
    models = dict.fromkeys(analysis.model for analysis in fitted)
    described = [_MODELS.get(model, f"the scikit-learn estimator {model}") for model in models]
    yield f"We fitted {listed(described, comma='; ')}."
    for analysis in fitted:
        if analysis.ran.candidates:
            yield f"Uncorrected, the ensemble could also select {listed(analysis.ran.candidates)}."
        if limits := analysis.ran.limits:
            yield "Predictions of {} were kept between {:g} and {:g}.".format(
                analysis.target, *limits
            )
    if run.classes:
        yield (
            f"For {listed(list(run.classes))}, probabilities came from the training folds, and the "
            f"cut {cut_rule(run.study.analysis.cut)}."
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
            + "within each diagnosis where it could be used, and otherwise " * bool(by_diagnosis)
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
