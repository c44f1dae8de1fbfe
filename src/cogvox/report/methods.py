"""A methods paragraph and its references, written from what ran."""

from collections.abc import Iterator, Mapping

import numpy as np

from cogvox.imaging.space import MASK_THRESHOLD, VoxelSpace
from cogvox.report.page import Block, Heading
from cogvox.report.run import Run
from cogvox.report.wording import counted
from cogvox.study.fluency import FluencyFeatures
from cogvox.study.inputs import SurfaceFeatures, T1Features, VoxelSettings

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


def methods_blocks(run: Run, spaces: Mapping[str, VoxelSpace]) -> Iterator[Block]:
    parts = ([*_features(run, spaces), *_models(run)], [*_validation(run), *_interpretation(run)])
    paragraphs = [" ".join(sentences) for sentences in parts]
    yield from paragraphs
    yield Heading("References")
    for key, reference in REFERENCES.items():
        if any(key in paragraph for paragraph in paragraphs):
            yield f"{key}. {reference}"


def _features(run: Run, spaces: Mapping[str, VoxelSpace]) -> Iterator[str]:
    yield f"We predicted {_listed(run.targets)} with cogvox {run.results.attrs['cogvox']}."
    for name, settings in run.study.features.items():
        if isinstance(settings, VoxelSettings):
            steps = ["segmented from T1 scans"] * isinstance(settings, T1Features)
            if settings.smoothing_fwhm:
                steps.append(f"smoothed ({settings.smoothing_fwhm:g} mm FWHM)")
            if settings.voxel_size:
                steps.append(f"resampled to {settings.voxel_size:g} mm")
            default = f"masked where the cohort's mean was at least {MASK_THRESHOLD}"
            steps.append("masked with a given image" if settings.mask else default)
            size = f", leaving {spaces[name].mask.sum():,} voxels" if name in spaces else ""
            yield f"Maps ({name}) were {_listed(steps)}{size}."
        elif isinstance(settings, FluencyFeatures):
            yield f"Fluency lists ({name}) were scored as in Clark et al. 2016."
        elif isinstance(settings, SurfaceFeatures) and settings.components:
            components = counted(settings.components, "independent component")
            yield f"Thicknesses ({name}) were reduced to {components} in each training fold."
        else:
            yield f"Any missing values in the table ({name}) were filled from the training fold."
    for name, members in run.study.analysis.combine.items():
        yield f"The set {name} combined {_listed(members)}."
    for name, correction in run.study.corrections.items():
        steps = []
        if correction.confounds:
            whom = " as estimated in controls" * (correction.fit_on == "controls")
            steps.append(f"removed the linear effect of {_listed(correction.confounds)}{whom}")
        if correction.harmonise:
            steps.append(f"harmonised {correction.harmonise} by ComBat (Johnson et al. 2007)")
        if run.where(correction=name):
            yield f"The correction {name}, fitted in each training fold, {_listed(steps)}."


def _models(run: Run) -> Iterator[str]:
    models = dict.fromkeys(analysis.model for analysis in run.fitted())
    described = [_MODELS.get(model, f"the scikit-learn estimator {model}") for model in models]
    yield f"We fitted {_listed(described, comma='; ')}."
    if run.classes:
        yield "For two-valued targets, probabilities and cut points came from the training folds."
    people, demographics = run.study.participants, ""
    if run.where(model="demographics"):
        columns = [column for column in (people.age, people.sex, people.education) if column]
        demographics = f" and with a linear model of {_listed(columns)}"
        demographics += ", less any that was the target" * bool(set(columns) & set(run.targets))
    yield f"Models were compared with the training mean{demographics}."
    if subsets := run.study.analysis.subsets:
        named = [f"{name} ({', '.join(labels)})" for name, labels in subsets.items()]
        yield f"Analyses were repeated within {_listed(named)}."


def _validation(run: Run) -> Iterator[str]:
    settings = run.study.analysis
    if settings.fold_column:
        scheme = f"cross-validation over the folds in {settings.fold_column}"
    elif settings.cv == "kfold":
        repeats = counted(run.root.sizes["repeat"], "repeat")
        scheme = f"{repeats} of {settings.folds}-fold cross-validation, stratified on the target"
    else:
        scheme = f"leave-one-{'site' if settings.cv == 'site' else 'person'}-out cross-validation"
    yield (
        f"Performance was estimated by {scheme}. Folds were split by person, and all scaling and "
        f"tuning used the training folds alone (seed {settings.seed})."
    )
    counts = run.root["permutations"].reindex(strata=[run.results.attrs["strata"]]).values
    if len(counts := counts[counts > 0]):
        size = " to ".join(dict.fromkeys(f"{n:,.0f}" for n in (np.min(counts), np.max(counts))))
        within = f" within {settings.permute_within}" if settings.permute_within else ""
        yield (
            f"Significance was tested by {size} permutations of the target between people{within}, "
            "with the models retuned and refitted each time."
        )
    if bootstraps := run.root.sizes["bootstrap"]:
        yield (
            f"95% intervals came from {counted(bootstraps, 'bootstrap resample')} of people, each "
            "with its own cross-validation; for r and AUC, their variance was averaged with that "
            "of the same resamples without refitting. Models were compared over shared resamples, "
            "with p-values adjusted within each target and subset (Holm 1979)."
        )


def _interpretation(run: Run) -> Iterator[str]:
    if "pattern" in run.root:
        yield "Weights were averaged over fits, and turned into patterns (Haufe et al. 2014)."
    if "association_p" in run.root and run.root["association_p"].notnull().any():
        yield (
            "Each feature's association with the target was tested by permutation of the maximum "
            "statistic (Nichols and Holmes 2002)."
        )
    if run.study.conversion and run.children("conversion"):
        yield (
            "MCI was called progressive if dementia followed within "
            f"{run.study.conversion.horizon:g} months without reversion, and stable if it lasted "
            "throughout a follow-up at least that long (Moradi et al. 2017). Where there were "
            "enough people, scores were judged as predictors of conversion by AUC (DeLong et al. "
            "1988) and by concordance with its timing (Harrell et al. 1982)."
        )
    findings = run.table("findings")
    if len(findings) and findings.loc[findings["measure"] == "reserve_slope", "value"].count():
        yield (
            "For cognitive reserve, the score was regressed on its prediction and on education "
            "(after Stonnington et al. 2010)."
        )


def _listed(items: list[str] | tuple[str, ...], *, comma: str = ", ") -> str:
    *first, last = items
    return f"{comma.join(first)} and {last}" if first else last
