"""The report's sections, in order. Each is a function that yields its parts, and is left out if it yields none."""

from kerassurv.report.evidence import Evidence
from kerassurv.report.parts import Section
from kerassurv.report.sections.borrowing import borrowing
from kerassurv.report.sections.calibration import calibration
from kerassurv.report.sections.cohort import cohort, opening
from kerassurv.report.sections.decisions import decisions
from kerassurv.report.sections.importance import importance
from kerassurv.report.sections.methods import methods
from kerassurv.report.sections.performance import performance
from kerassurv.report.sections.population import population
from kerassurv.report.sections.size import size
from kerassurv.report.sections.subgroups import subgroups
from kerassurv.report.sections.validation import validation

__all__ = ["make_sections", "opening"]


def make_sections(evidence: Evidence) -> list[Section]:
    all_apparent = len(evidence.apparent) == len(evidence.sources)
    writers = {
        "The cohort": cohort,
        "Are there enough events?": size,
        "Has the population moved?": population,
        "Validation": validation,
        "Apparent performance" if all_apparent else "Performance": performance,
        "Calibration": calibration,
        "Would it help a decision?": decisions,
        "Subgroups": subgroups,
        "Which columns matter?": importance,
        "Did the prior help?": borrowing,
        "Methods": methods,
    }
    sections = [Section(title, list(writer(evidence))) for title, writer in writers.items()]
    return [section for section in sections if section.parts]
