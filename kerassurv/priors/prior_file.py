"""Prior files: a published model as TOML."""

import inspect
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path

from kerassurv._core import limits
from kerassurv._core.labels import clean
from kerassurv._core.messages import check_choice, listing
from kerassurv._core.problems import prefixed
from kerassurv._core.types import PathLike
from kerassurv.priors.adapters import Converted
from kerassurv.priors.base import Prior
from kerassurv.priors.causes import ForCauses, Scope
from kerassurv.priors.distance import Distance
from kerassurv.priors.entries import Entries
from kerassurv.priors.equations import CoxEquation, DiscreteModel
from kerassurv.priors.groups import ByGroup
from kerassurv.priors.overlap import TrainingRows
from kerassurv.priors.parametric import AFTEquation, RoystonParmar
from kerassurv.priors.published import Anchored
from kerassurv.priors.risks import Risks
from kerassurv.priors.scores import RiskScore
from kerassurv.priors.units import DAYS_IN
from kerassurv.priors.worked_examples import check_examples

FORMAT_VERSION = 1
_WITH_TIMES: dict[str, Callable[..., Anchored]] = {
    "cox": CoxEquation,
    "discrete": DiscreteModel,
    "aft": AFTEquation,
    "royston_parmar": RoystonParmar,
    "risks": Risks,
}
KINDS: dict[str, Callable[..., Prior]] = {**_WITH_TIMES, "score": RiskScore}
_BY_TIME = ("baseline_survival", "baselines", "risk", "survival")
_ABOUT_THE_FILE = ("format", "kind", "name", "source", "examples", "distance", "fingerprint")
_ABOUT_ITS_USE = ("time_unit", "causes", "incidence", "group_by", "groups")
_GROUPS_NEED = (
    "equations by group need `group_by`, a column's name, and a table [groups.LEVEL] each; "
    "or a list of two names, and a table [groups.LEVEL.LEVEL] each."
)


def load(path: PathLike, cohort_unit: str | None = None) -> Prior:
    """Read a prior file and check its worked examples. Nothing in the file can run as code.

    Args:
        path: The TOML file; `ks.datasets.prior_file()` is an example.
        cohort_unit: The unit of the cohort's times: hours, days, weeks, months or years. Without it the prior
            gives risks in the file's own unit, but cannot be used with local outcomes. A score needs none.

    Returns:
        The prior. An equation that is left in its own unit has `.times`, and `.risk(X)`, `(rows, times)`.

    Example:
        >>> equation = ks.priors.load(ks.datasets.prior_file())
        >>> equation.times
        array([5.])
        >>> equation.risk({"size": ["20-50"], "nodes": [3], "grade": [2]}).round(4)
        array([[0.4719]])
    """
    path = Path(path)
    if path.suffix == ".keras" or path.is_dir():
        raise ValueError(f"{path} is not a prior file. Open a saved or exported model with ks.load.")
    with prefixed(f"Prior file {path}: "):
        file = _read(path)
        prior = _model(file)
        prior.name = str(file.get("name", path.stem))
        prior.source = str(file["source"]) if "source" in file else None
        check_examples(prior, file.get("examples", []))
        if isinstance(prior, Anchored):
            _add_records(prior, file)
            prior = _for_unit(prior, file, cohort_unit)
        prior.scope = _scope(prior, file)
        return prior


def entry_names(kind: str) -> list[str]:
    return ["kind", *inspect.signature(KINDS[kind]).parameters]


def _read(path: Path) -> Entries:
    limits.check(path.stat().st_size, limits.PRIOR_FILE_BYTES, "bytes")
    try:
        file = tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise ValueError("its lists or tables are nested too deeply.") from None
    if str(file.get("format", FORMAT_VERSION)) != str(FORMAT_VERSION):
        raise ValueError(f"it is in format {file['format']!r}, and this kerassurv reads format {FORMAT_VERSION}.")
    return file


def _model(file: Entries) -> Prior:
    kind = file.get("kind", "cox")
    check_choice("kind", kind, KINDS)
    entries = {key: value for key, value in file.items() if key not in (*_ABOUT_THE_FILE, *_ABOUT_ITS_USE)}
    if "groups" in file or "group_by" in file:
        return _by_group(kind, file.get("group_by"), file.get("groups"), entries)
    return KINDS[kind](**_arguments(kind, entries))


def _by_group(kind: str, group_by: object, groups: object, shared: Entries) -> ByGroup:
    columns = [group_by] if isinstance(group_by, str) else group_by
    if kind not in _WITH_TIMES or not isinstance(columns, list) or not columns:
        raise ValueError(_GROUPS_NEED)
    limits.check(len(columns), limits.GROUP_COLUMNS, "columns in `group_by`")

    equations = {}
    characters = 0
    for levels, entries in _each_group(kind, groups, len(columns), shared):
        characters += len(str(entries))
        limits.check(characters, 2 * limits.PRIOR_FILE_BYTES, "characters in the groups' equations together")
        own_kind = entries.pop("kind", kind)
        check_choice("kind", own_kind, _WITH_TIMES)
        equations[levels] = _WITH_TIMES[own_kind](**_arguments(own_kind, entries))
    return ByGroup(columns, equations)


def _each_group(kind: str, groups: object, depth: int, shared: Entries) -> Iterator[tuple[tuple[str, ...], Entries]]:
    """The levels and the entries of each group, from tables that are nested one deep for each column."""
    if not isinstance(groups, dict) or not groups or not all(isinstance(group, dict) for group in groups.values()):
        raise ValueError(_GROUPS_NEED)
    names = entry_names(kind)
    for level, group in groups.items():
        if depth == 1:
            yield (level,), _overlay(shared, group)
            continue
        own = {key: value for key, value in group.items() if key in names}
        within = {key: value for key, value in group.items() if key not in names}
        for levels, entries in _each_group(kind, within, depth - 1, _overlay(shared, own)):
            yield (level, *levels), entries


def _overlay(shared: Entries, group: Entries) -> Entries:
    """A group's own entries, on top of those that all groups share."""
    entries = shared | group
    for key in shared.keys() & group.keys():
        if isinstance(shared[key], dict) and isinstance(group[key], dict):
            entries[key] = shared[key] | group[key]
    return entries


def _arguments(kind: str, entries: Entries) -> Entries:
    """The entries, as arguments of that kind of prior."""
    parameters = inspect.signature(KINDS[kind]).parameters
    unknown = [key for key in entries if key not in parameters]
    if unknown:
        raise ValueError(
            f"{listing(unknown)} is not an entry of a {kind!r} prior, which has {listing(parameters, len(parameters))}."
        )
    absent = [key for key, each in parameters.items() if each.default is each.empty and key not in entries]
    if absent:
        raise ValueError(f"a {kind!r} prior needs {listing(absent)}, above any [table] if it is a single value.")
    _refuse_rows(entries)
    return {key: _times_as_numbers(value) if key in _BY_TIME else value for key, value in entries.items()}


def _refuse_rows(entries: Entries) -> None:
    """In Python a score or a risk may be a value for each row. A file knows nothing of the rows."""
    tables = [_times_as_numbers(entries.get(key)) for key in ("risk", "survival")]
    columns = [source for table in tables if isinstance(table, dict) for source in table.values()]
    if not all(isinstance(source, str) for source in columns):
        raise ValueError("each risk or survival must be a column's name.")
    if not isinstance(entries.get("score", ""), str | dict):
        raise ValueError("`score` must be a column's name, or a table of points.")


def _times_as_numbers(table: object) -> object:
    """TOML keys are text, and it reads `0.5 = x` as a table 0 that holds 5."""
    if not isinstance(table, dict):
        return table
    written: list[tuple[str, object]] = []
    for whole, value in table.items():
        if isinstance(value, dict):
            written += [(f"{whole}.{decimals}", each) for decimals, each in value.items()]
        else:
            written.append((whole, value))

    times = listing(time for time, _ in written)
    try:
        by_time = {float(time): value for time, value in written}
    except ValueError:
        raise ValueError(f"times must be plain numbers, in `time_unit`. Received: {times}") from None
    if len(by_time) < len(written):
        raise ValueError(f"a time is given twice, among {times}.")
    return by_time


def _for_unit(prior: Anchored, file: Entries, cohort_unit: str | None) -> Prior:
    unit = clean(file.get("time_unit", ""))
    check_choice("time_unit", unit, DAYS_IN)
    prior.time_unit = unit
    prior.awaits_unit = cohort_unit is None
    return prior if cohort_unit in (None, unit) else Converted(prior, unit, str(cohort_unit))


def _add_records(prior: Anchored, file: Entries) -> None:
    prior.examples = file.get("examples", [])
    if "distance" in file:
        prior.distance = Distance.from_entries(file["distance"])
    if "fingerprint" in file:
        prior.training_rows = TrainingRows.from_entries(file["fingerprint"])


def _scope(prior: Prior, file: Entries) -> Scope | None:
    incidence = file.get("incidence", False)
    check_choice("incidence", incidence, (True, False))
    if "causes" not in file:
        return None
    if file["causes"] == "overall":
        return Scope(None)
    return Scope(tuple(ForCauses(prior, file["causes"]).causes), incidence)
