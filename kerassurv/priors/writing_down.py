"""From fitted terms to an equation that can be printed: rounded, centred, and with its levels and ranges."""

import re
from collections.abc import Mapping

import numpy as np

from kerassurv._core.labels import clean
from kerassurv.priors.approximation import term_values
from kerassurv.priors.entries import rounded
from kerassurv.priors.equations import CoxEquation
from kerassurv.priors.levels import ANY_OTHER
from kerassurv.priors.made_up_rows import as_column, table_of_columns
from kerassurv.priors.model_inputs import ModelInput, NominalInput, NumericInput
from kerassurv.priors.syntax import spelled


def written_down(
    terms: Mapping[str, float], log_hazards: np.ndarray, times: np.ndarray, inputs: list[ModelInput], digits: int
) -> CoxEquation:
    """`log_hazards` are the reference person's. The centre is worked out after rounding, so it absorbs most of that."""
    coefficients = {text: rounded(value, digits) for text, value in terms.items()}
    hazards = np.exp(np.maximum.accumulate(log_hazards))
    baseline = {time: _rounded_survival(hazard, digits) for time, hazard in zip(times.tolist(), hazards, strict=True)}
    used = [each for each in inputs if any(term.text in coefficients for term in each.main_terms())]
    abbreviated, define = _abbreviated(coefficients, inputs)
    return CoxEquation(
        abbreviated,
        define=define,
        centre=round(reference_score(coefficients, inputs), digits),
        baseline_survival=baseline,
        levels={
            each.name: [*each.levels, *each.aliases, *[ANY_OTHER] * each.others_are_gaps]
            for each in used
            if isinstance(each, NominalInput)
        },
        ranges={each.name: each.range.as_list() for each in used if isinstance(each, NumericInput) and each.range},
    )


def _rounded_survival(hazard: float, digits: int) -> float:
    """With that many digits in both the survival and the risk."""
    risk = -np.expm1(-hazard)
    return rounded(1 - rounded(risk, digits), 15) if risk < 0.5 else rounded(np.exp(-hazard), digits)


def reference_score(coefficients: Mapping[str, float], inputs: list[ModelInput]) -> float:
    reference = table_of_columns({each.name: as_column(each, [each.usual]) for each in inputs})
    return float(term_values(list(coefficients), reference)[0] @ list(coefficients.values()))


def _abbreviated(coefficients: dict[str, float], inputs: list[ModelInput]) -> tuple[dict[str, float], dict[str, str]]:
    """The same terms, and a definition for each bounded or filled column that is in a spline or a product."""
    main = {term.text for each in inputs for term in each.main_terms()}
    extras = [text for text in coefficients if text not in main]
    taken = {clean(each.name) for each in inputs}
    define: dict[str, str] = {}
    for each in inputs:
        if not isinstance(each, NumericInput) or each.text == spelled(each.name):
            continue
        if not any(each.text in text for text in extras):
            continue
        name = "_".join([*re.findall("[A-Za-z0-9]+", each.name), "used"])
        name = name if name[0].isalpha() else f"x_{name}"
        while clean(name) in taken:
            name += "_"
        taken.add(clean(name))
        define[name] = each.text
        coefficients = {
            text.replace(f"({each.text})", name).replace(each.text, name): value for text, value in coefficients.items()
        }
    return coefficients, define
