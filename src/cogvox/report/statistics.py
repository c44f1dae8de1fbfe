"""The statistical half of the methods. A sentence that is not true of every analysis says whose."""

from collections.abc import Callable, Iterable, Iterator

from cogvox.crossval.resampling import BLOCK
from cogvox.report.names import Names
from cogvox.report.run import ReportedAnalysis, Run
from cogvox.report.wording import counted, listed
from cogvox.results.record import AnalysisRecord, NullRecord


def baseline_methods(run: Run) -> Iterator[str]:
    def compared(peers: list[ReportedAnalysis]) -> str:
        baselines = [a.ran for a in peers if a.ran.role == "baseline"]
        columns = "; on ".join(run.names.listed(ran.baseline) for ran in baselines)
        curved = list(dict.fromkeys(name for ran in baselines for name in ran.curved))
        is_cox = peers[0].outcome.models_baseline
        fit = "a Cox model of" if is_cox else "least squares on"
        return (
            f"models were compared with the training {'incidence' if is_cox else 'mean'}"
            + (f", and with {fit} {columns}" if columns else "")
            + (f", with natural splines for {run.names.listed(curved)}" if curved else "")
        )

    yield from _for_each_population(run, compared)
    if any(analysis.ran.adds_to for analysis in run.analyses):
        yield (
            "To ask what the features add to a baseline, its terms and the features were fitted "
            "jointly, with those terms unpenalised, in the outer and the inner folds."
        )


def correction_methods(run: Run) -> Iterator[str]:
    for name in run.study.corrections:

        def corrected(peers: list[ReportedAnalysis], name: str = name) -> str:
            own = [analysis.ran for analysis in peers if analysis.correction == name]
            done = _steps(own[0], run.names) if own else ""
            return done and f"the correction {run.names.of(name)}, in each training fold, {done}"

        yield from _for_each_population(run, corrected)


def _steps(ran: AnalysisRecord, names: Names) -> str:
    steps, groups = [], ["being a control"] if ran.on_controls else []
    if ran.harmonised:
        preserving = f", preserving {names.listed(ran.preserved)}" if ran.preserved else ""
        steps.append(
            f"harmonised {names.of(ran.harmonised)} by ComBat (Johnson et al. 2007){preserving}"
        )
    if ran.paper:
        whom = " in controls" if ran.on_controls else ""
        steps.append(
            f"subtracted from each feature its linear slope on {names.listed(ran.confounds)}{whom} "
            "(Moradi et al. 2017), and was run again on features dealt to the wrong people"
        )
    else:
        removed = [*ran.confounds, *filter(None, [ran.harmonised])]
        terms = listed([names.of(n) + " (a natural spline)" * (n in ran.curved) for n in removed])
        others = names.listed([*groups, *ran.preserved])
        beside = others and f" and on {others}"
        steps.append(
            f"fitted the weights with unpenalised terms for {terms}, regressed the inner "
            f"out-of-fold scores on those terms{beside}, subtracted the terms' part from every "
            "score, and rescaled it"
        )
    return "; then ".join(steps)


def validation_methods(run: Run) -> Iterator[str]:
    settings = run.study.analysis

    def estimated(peers: list[ReportedAnalysis]) -> str:
        ran = peers[0].ran
        if settings.fold_column:
            scheme = f"cross-validation over the {ran.folds} folds in {settings.fold_column}"
        elif settings.cv == "kfold":
            repeats = counted(ran.repeats, "repeat")
            scheme = f"{repeats} of {ran.folds}-fold cross-validation, stratified on the target"
        else:
            unit = "site" if settings.cv == "site" else "family" if ran.families else "person"
            scheme = f"leave-one-{unit}-out cross-validation"
        return f"performance was estimated by {scheme}"

    yield from _for_each_population(run, estimated)
    yield (
        "Folds were split by person, and all scaling and tuning used the training folds alone "
        f"(seed {settings.seed})."
    )
    if run.persons.duplicated().any():
        yield "A person's several rows counted as one between them, in every fit and metric."
    if any(analysis.ran.families for analysis in run.analyses):
        yield (
            f"Relatives ({run.study.participants.family}) shared a fold, outer and inner, and any "
            "resample or permutation took whole families."
        )
    yield from _permutations(run)
    if bootstraps := max(analysis.ran.bootstraps for analysis in run.analyses):
        yield (
            f"95% intervals{_for(run, [a for a in run.fitted() if a.ran.bootstraps])} came from "
            f"{counted(bootstraps, 'bootstrap resample')} of people, each "
            "with its own cross-validation; for any r, AUC or concordance, their variance was "
            "averaged with that of the same resamples without refitting. Models were compared over "
            "shared resamples, "
            "with p-values adjusted within each target and subset (Holm 1979)"
            + (
                "; a model's gains over a baseline, one for each feature set, were adjusted apart."
                if any(analysis.ran.adds_to for analysis in run.analyses)
                else "."
            )
        )


def _permutations(run: Run) -> Iterator[str]:
    tests = [(a, null) for a in run.fitted() for null in a.ran.nulls if null.permutations]
    if planned := [(analysis, null) for analysis, null in tests if null.planned]:
        ways = dict.fromkeys(_shuffled(run, null) for _, null in planned if not null.alike)
        yield (
            f"Significance was tested{_for(run, [analysis for analysis, _ in planned])} by "
            f"{counted(planned[0][1].planned, 'permutation')} of the target {listed(list(ways))}, "
            "with the models retuned and refitted each time."
        )
        if any(null.within for _, null in planned):
            yield "A test within groups took its statistic within them too."
            baselines = [a for a in run.analyses if a.ran.role == "baseline" and a.null.planned]
            for way in dict.fromkeys(_shuffled(run, analysis.null) for analysis in baselines):
                if way not in ways:
                    yield f"For models without features, scores were shuffled {way}."
    for analysis, null in planned:
        if null.alike:
            yield (
                f"After the correction {run.names.of(analysis.correction)}, scores were shuffled "
                f"only among people alike in {run.names.listed(null.alike)} (for numbers, blocks "
                f"of about {BLOCK})."
            )
    for joint in run.analyses:
        if joint.ran.role == "joint" and joint.null.planned:
            yield (
                f"Beside the baseline of {run.names.of(joint.target)}, p-values are of what the "
                f"features add: outcomes were shuffled only within blocks of about {BLOCK} people "
                "at a like baseline risk."
            )
    for analysis, null in tests:
        if null.requested:
            yield (
                f"For {run.names.of(analysis.target)} ({run.label(analysis)}), "
                f"{counted(null.requested, 'permutation')} {_shuffled(run, null)} "
                f"{'was' if null.requested == 1 else 'were'} added on request."
            )


def _for(run: Run, some: list[ReportedAnalysis]) -> str:
    """Names the analyses that a step was taken for, unless it was taken for all."""
    if set(some) == set(run.fitted()):
        return ""
    models = listed(list(dict.fromkeys(analysis.model_name for analysis in some))) or "baselines"
    in_subsets = any(analysis.subset != "all" for analysis in some)
    return f" for the {models}" + " on everyone" * (
        bool(run.study.analysis.subsets) and not in_subsets
    )


def _shuffled(run: Run, null: NullRecord) -> str:
    return run.names.group(null.group) if null.within else "between people"


def _for_each_population(
    run: Run, clause: Callable[[list[ReportedAnalysis]], str]
) -> Iterable[str]:
    """One sentence if it holds for every target and subset; else each with those it holds for."""
    whose: dict[str, list[str]] = {}
    for target, subset in dict.fromkeys((a.target, a.subset) for a in run.analyses):
        name = run.names.of(target) + ("" if subset == "all" else f" in {run.names.of(subset)}")
        whose.setdefault(clause(run.where(target=target, subset=subset)), []).append(name)
    return [
        f"{text[0].upper()}{text[1:]}." if len(whose) == 1 else f"For {listed(names)}, {text}."
        for text, names in whose.items()
        if text
    ]
