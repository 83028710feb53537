"""Writing a prior file."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import tomlkit

from kerassurv._core.files import replacing
from kerassurv._core.messages import check_choice, warn
from kerassurv._core.problems import problems_of
from kerassurv._core.types import PathLike
from kerassurv.priors.adapters import Converted
from kerassurv.priors.base import Prior
from kerassurv.priors.causes import ForCauses, OverallSurvival, Scope
from kerassurv.priors.entries import Entries, rounded
from kerassurv.priors.equations import Equation
from kerassurv.priors.fields import Field, Fields
from kerassurv.priors.groups import ByGroup
from kerassurv.priors.prior_file import FORMAT_VERSION, KINDS, entry_names, load
from kerassurv.priors.published import Anchored
from kerassurv.priors.units import DAYS_IN, check_same_unit
from kerassurv.priors.worked_examples import work_example

# What is tried in a worked example, for a number whose range is not stated.
_GUESSES = (1, 2, 10, 50, 100, 0)
_TELLING_RISKS = (1e-4, 0.9999)


class Unwrapped(NamedTuple):
    """A prior without its adapters, and what they said of it."""

    model: Prior
    time_unit: str | None
    scope: Scope | None


def save(
    prior: Prior,
    path: PathLike,
    *,
    time_unit: str | None = None,
    name: str | None = None,
    source: str | None = None,
    example: Mapping[str, object] | None = None,
    fingerprint: bool = True,
) -> None:
    """Write a prior file, which `load` reads back as the same prior. It is replaced only once the new one has loaded.

    Args:
        prior: An equation of any kind, a `ByGroup`, or a `RiskScore` or `Risks` that names its columns; also inside
            `ForCauses`, `OverallSurvival` or `Converted`. The file keeps the unit that the prior was published in.
        path: The file to write, ending in `.toml`.
        time_unit: The unit of its times, if it does not know: hours, days, weeks, months or years.
        name: What tables and messages will call it.
        source: Where it is published.
        example: A value for each input, for the worked example. Make them up: they are published. By default the
            equation keeps its own examples, or gets one from the middle of each range.
        fingerprint: Whether an equation from `to_equation` keeps the sums by which a borrower can tell that many
            of their rows were its training rows.

    Example:
        >>> equation = ks.priors.CoxEquation(hazard_ratios={"smoker": 2}, centre=0, baseline_survival={5: 0.9})
        >>> ks.priors.save(equation, "smoking.toml", time_unit="years")
        >>> ks.priors.load("smoking.toml").examples
        [{'time': 5.0, 'risk': 0.19, 'row': {'smoker': 1}}]
    """
    if isinstance(prior, str | Path):
        raise ValueError("The prior comes first, and then the path: save(prior, path).")
    if Path(path).suffix.lower() != ".toml":
        raise ValueError(f"A prior file's name must end in .toml. Received: {path}")
    model, unit, scope = unwrap(prior, time_unit)
    entries = _model_entries(model)
    file = {
        "format": FORMAT_VERSION,
        "name": name or (None if model.name == Prior.name else model.name),
        "source": source or model.source,
        "time_unit": unit,
        **_about_causes(scope),
        **entries,
    }
    if isinstance(model, Anchored):
        if unit is None:
            raise ValueError(f"A prior file must state its unit. Pass `time_unit`: one of {', '.join(DAYS_IN)}.")
        file["examples"] = list(examples_for(model) if example is None else [work_example(model, example)])
        file["distance"] = model.distance and model.distance.entries()
        if fingerprint and model.training_rows is not None:
            file["fingerprint"] = model.training_rows.entries()
        if isinstance(model, Equation) and not file["examples"]:
            warn("The file has no worked example, since no made-up values suited the equation. Pass `example`.")
    _write(_without_blanks(file), path)


def unwrap(prior: Prior, time_unit: str | None = None) -> Unwrapped:
    """`time_unit` is what the user says. It must agree with what the prior knows."""
    scope = getattr(prior, "scope", None)
    own_unit = None
    while isinstance(prior, Converted | ForCauses | OverallSurvival):
        if isinstance(prior, Converted):
            own_unit = prior.time_unit
        elif scope is not None:
            raise ValueError("The prior says twice which causes it predicts. Keep one ForCauses or OverallSurvival.")
        else:
            scope = Scope(tuple(prior.causes), prior.incidence) if isinstance(prior, ForCauses) else Scope(None)
        prior = prior.prior
    own_unit = own_unit or getattr(prior, "time_unit", None)
    if time_unit is not None:
        check_choice("time_unit", time_unit, DAYS_IN)
        check_same_unit(getattr(prior, "name", Prior.name), own_unit, time_unit)
    return Unwrapped(prior, own_unit or time_unit, scope)


def examples_for(model: Anchored) -> list[Entries]:
    """Its own worked examples, or one from made-up values, or none if no such values give a telling risk."""
    if model.examples or not isinstance(model, Equation):
        return list(model.examples)
    for row in _made_up_rows(model):
        with suppress(ValueError, UserWarning), warnings.catch_warnings(action="error"):
            example = work_example(model, row)
            if _TELLING_RISKS[0] < example["risk"] < _TELLING_RISKS[1]:
                return [example]
    return []


def _made_up_rows(model: Equation) -> Iterator[dict[str, object]]:
    try:
        fields = Fields.of(model)
    except ValueError:
        return
    group = dict(zip(model.columns, next(iter(model.equations)), strict=True)) if isinstance(model, ByGroup) else {}
    for guess in _GUESSES:
        yield {name: _made_up_value(field, guess) for name, field in fields.items()} | group


def _made_up_value(field: Field, guess: float) -> object:
    if field.levels:
        return field.levels[-1]
    if field.range is None:
        return guess
    low, high, step = field.range
    if step is not None:
        return low + step * ((high - low + step) // (2 * step))
    return low + rounded((high - low) / 2, 2)


def _about_causes(scope: Scope | None) -> Entries:
    if scope is None:
        return {}
    if scope.causes is None:
        return {"causes": "overall"}
    causes = [cause if isinstance(cause, str) else int(cause) for cause in scope.causes]
    return {"causes": causes, "incidence": bool(scope.incidence)}


def _model_entries(model: Prior) -> Entries:
    if isinstance(model, ByGroup):
        return _group_entries(model.flattened())
    for kind, form in KINDS.items():
        if type(model) is form:
            return {"kind": kind, **model.entries()}  # type: ignore[attr-defined]
    raise ValueError(
        f"A prior file holds an equation, a score or columns of risks, not a {type(model).__name__}. "
        "A SurvivalNet gives an equation with to_equation."
    )


def _group_entries(model: ByGroup) -> Entries:
    if any(isinstance(equation, ByGroup) for equation in model.equations.values()):
        raise ValueError("In a prior file, every group must be split by the same columns. List them in one ByGroup.")
    members = {levels: _without_blanks(_model_entries(equation)) for levels, equation in model.equations.items()}
    first, *others = members.values()
    shared = {key: value for key, value in first.items() if all(_same(other.get(key), value) for other in others)}
    reserved = entry_names(shared.get("kind", "cox"))

    groups: Entries = {}
    for levels, entries in members.items():
        table = groups
        for level in levels:
            # Case does not count in a level, and keeps one such as "baseline" from passing for an entry.
            table = table.setdefault(level.upper() if level in reserved else level, {})
        table.update({key: value for key, value in entries.items() if key not in shared})
    return {"group_by": model.columns[0] if len(model.columns) == 1 else model.columns, **shared, "groups": groups}


def _same(one: object, other: object) -> bool:
    """The order of a table counts, since each definition may use those before it."""
    return repr(one) == repr(other)


def _without_blanks(entries: Entries) -> Entries:
    return {key: value for key, value in entries.items() if value not in (None, {}, [])}


def _as_toml(table: Entries, place: str = "") -> Iterator[str]:
    """One entry at a time, since tomlkit's time for a whole table grows with the square of its length."""
    inner = {key: value for key, value in table.items() if isinstance(value, dict) or _is_list_of_tables(value)}
    yield from (tomlkit.dumps({key: value}) for key, value in table.items() if key not in inner)
    for key, value in inner.items():
        name = place + tomlkit.key(key).as_string()
        for each in value if isinstance(value, list) else [value]:
            yield f"\n[[{name}]]\n" if isinstance(value, list) else f"\n[{name}]\n"
            yield from _as_toml(each, f"{name}.")


def _is_list_of_tables(value: object) -> bool:
    return isinstance(value, list) and any(isinstance(each, dict) for each in value)


def _write(file: Entries, path: PathLike) -> None:
    with replacing(path) as draft:
        draft.write_text("".join(_as_toml(file)), "utf-8", newline="\n")
        try:
            load(draft)
        except ValueError as error:
            reason = problems_of(error)[0].what.removeprefix(f"Prior file {draft}: ")
            raise ValueError(f"{path} was not written, since it would not load: {reason}") from None
