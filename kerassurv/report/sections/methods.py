"""Paragraphs for a paper's methods: the models and their settings, how they were scored, and the software."""

import platform
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version

import pandas as pd

from kerassurv import __version__
from kerassurv._core.types import FittedNet
from kerassurv._validation.study import Validation
from kerassurv.explain.inspection import profile_of
from kerassurv.metrics.subgroups import FEWEST_EVENTS
from kerassurv.priors import Prior
from kerassurv.report import phrases
from kerassurv.report.evidence import Evidence
from kerassurv.report.parts import Part, Text
from kerassurv.report.sections.validation import design
from kerassurv.report.sources import Source

_LIBRARIES = ["NumPy", "SciPy", "pandas", "Matplotlib"]
_FOR_NETWORKS = ["Keras", "TensorFlow"]
_WITHOUT_EFFECT = {"verbose", "n_jobs"}
_LONGEST_SETTING = 80


def methods(evidence: Evidence) -> Iterator[Part]:
    study = evidence.request.study
    yield from _models(evidence) if study is None else _validation(study)
    yield Text(" ".join(_scoring(evidence)))

    has_network = study is not None or any(profile_of(source.model) is not None for source in evidence.sources)
    libraries = [f"{name} {version(name)}" for name in _LIBRARIES + (_FOR_NETWORKS if has_network else [])]
    software = phrases.in_a_sentence([f"Python {platform.python_version()}", *libraries])
    yield Text(f"This report was made with kerassurv {__version__}, on {software}.")


def _models(evidence: Evidence) -> Iterator[Text]:
    for source in evidence.sources:
        yield Text(f"{evidence.who(source.name)} {_what_it_is(source)}")
        if source.model is not None and profile_of(source.model) is not None:
            yield Text(
                _settings(source.model.get_params(deep=False)), f"Settings{evidence.of_model(source.name)}:", "note"
            )


def _validation(study: Validation) -> Iterator[Text]:
    protocol = study.protocol
    sentences = [
        f"The model is {_kind(protocol.settings['hidden'])}, on {phrases.counted(len(protocol.columns), 'column')}.",
        f"It was validated by nested cross-validation. {design(study)}",
        "All rows of a subject were kept out of the fit that predicted any of them, and the predictions were pooled.",
    ]
    if protocol.priors:
        sentences.append(
            f"Borrowing from {phrases.in_a_sentence(protocol.priors)}, through a Kullback-Leibler term, was compared "
            "with the same model on the local data alone, with the prior after its level, slope and trend were "
            "recalibrated, and with the prior as given. What a prior leaves unsaid, such as the shape of its baseline, "
            "came from each fold's training subjects."
        )
    if protocol.by is not None:
        sentences.append(
            "The groups' scores were combined by random effects, with the DerSimonian-Laird variance and the "
            "Hartung-Knapp interval, on the logit scale for shares and the log scale for ratios."
        )
    yield Text(" ".join(sentences))
    yield Text(_settings(protocol.settings), "Settings:", "note")


def _kind(hidden: Sequence[int]) -> str:
    if not len(hidden):
        return "a linear model"
    return f"an ensemble of neural networks with hidden layers of {phrases.in_a_sentence(map(str, hidden))} units"


def _what_it_is(source: Source) -> str:
    model = source.model
    if model is None:
        return "was given as predictions for these rows."
    if profile_of(model) is not None:
        return _network(model)
    if isinstance(model, Prior):
        inputs = f", which reads {phrases.counted(len(source.columns), 'column')}" if source.columns else ""
        return f"is a prior, {model.name}{inputs}. It was applied to these rows without refitting its coefficients."
    return f"is a {type(model).__name__} that was fitted elsewhere."


def _network(net: FittedNet) -> str:
    kind = _kind(net.hidden)
    prior = "It borrowed from no prior."
    if net.prior_calibration_ is not None:
        names = phrases.in_a_sentence(map(str, pd.unique(net.prior_calibration_["prior"])))
        prior = f"It borrowed from {names} through a Kullback-Leibler term, chiefly at a weight of eta = {net.eta_:g}."
    family = "logit" if net.family == "auto" else net.family
    share = net.regression_share_
    regression = f"A Bayesian regression gives {share:.0%} of its prediction. " if share else ""
    return (
        f"is {kind}, of the {family} family, on {phrases.counted(net.n_features_in_, 'column')} and "
        f"{phrases.counted(len(net.edges_) - 1, 'interval')} of time. {regression}{prior}"
    )


def _settings(parameters: Mapping[str, object]) -> str:
    settings = {name: repr(value) for name, value in parameters.items() if name not in _WITHOUT_EFFECT}
    clipped = {
        name: text if len(text) <= _LONGEST_SETTING else text[:_LONGEST_SETTING] + "..."
        for name, text in settings.items()
    }
    return ", ".join(f"{name}={text}" for name, text in clipped.items()) + "."


def _scoring(evidence: Evidence) -> Iterator[str]:
    outcome = evidence.cohort.outcome
    if outcome.delayed:
        yield "Discrimination was measured by Antolini's concordance, allowing for delayed entry."
    else:
        yield from _scoring_at_horizons(evidence)
    if evidence.cohort.restarted:
        yield "Each risk was taken given no event by the subject's entry, and each horizon was counted from there."
    if evidence.has_sampling_weights:
        yield "Estimates used sampling weights, with sandwich standard errors."
    elif outcome.weight_type == "frequency" and (outcome.weight != 1).any():
        yield "Each row was counted as many times as its frequency weight."
    yield (
        "The 95% intervals come from influence functions, summed within subjects. They treat the predictions as fixed, "
        "and so leave out the uncertainty of fitting the model."
    )
    if len(evidence.models) > 1 and any(curves.origin.out_of_fold for curves in evidence.models.values()):
        yield "The variance of a paired difference was doubled, to allow for the covariance between folds."
    if evidence.groupings:
        yield f"Each subgroup was scored on its own, if at least {FEWEST_EVENTS} of its subjects had the event."


def _scoring_at_horizons(evidence: Evidence) -> Iterator[str]:
    competing = evidence.cohort.outcome.causes > 1 and evidence.causes != [None]
    horizons = phrases.in_a_sentence(map(evidence.when, evidence.horizons))
    regression, estimate = ("Fine-Gray", "Aalen-Johansen") if competing else ("Cox", "Kaplan-Meier")
    yield (
        f"Predicted risks were compared with the outcomes at {horizons}. "
        "Discrimination was measured by time-dependent concordance and the cumulative/dynamic AUC, and accuracy by the "
        "Brier score. Censoring was assumed not to depend on the features, and was allowed for by inverse Kaplan-Meier "
        "weights."
    )
    yield (
        f"The smooth calibration curve is a {regression} model of the follow-up to the horizon, "
        "on a three-knot restricted cubic spline of log(-log(1 - risk)) (Austin, Harrell and van Klaveren 2020). The "
        "Cox calibration slope is the same model's coefficient without the spline. The slope at the horizon regresses "
        "the status at that time on the same term, and does not assume proportional hazards."
    )
    yield f"Net benefit follows Vickers et al. (2008), with {estimate} risks."
