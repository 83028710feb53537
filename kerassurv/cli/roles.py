"""Which column is what. A model saves this, so that `predict` and `evaluate` need not be told again."""

import re
from argparse import Namespace
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from kerassurv._core.labels import clean
from kerassurv._core.value_labels import Labels
from kerassurv.priors.adapters import DAYS_IN

# The key under which a model's `metadata_` holds them.
_SAVED_AS = "command_line"


@dataclass(frozen=True)
class Roles:
    """Each attribute is the flag of the same name, but for `event_labels`: the event column's `(code, label)` pairs."""

    time: str | None = None
    start: str | None = None
    end: str | None = None
    event: str | None = None
    entry: str | None = None
    last_free: str | None = None
    weight: str | None = None
    id: str | None = None
    censored: list[str] | None = None
    time_unit: str | None = None
    missing: list[str] = field(default_factory=list)
    weight_type: str | None = None
    event_labels: list[tuple[Any, str]] = field(default_factory=list)

    @classmethod
    def saved_in(cls, metadata: dict[str, Any]) -> Roles:
        saved = metadata.get(_SAVED_AS, {})
        return cls(**{each.name: saved[each.name] for each in fields(cls) if each.name in saved})

    def save_in(self, metadata: dict[str, Any]) -> None:
        metadata[_SAVED_AS] = asdict(self) | {"time_unit": self.unit}

    def with_flags(self, options: Namespace) -> Roles:
        """A flag takes the place of what was saved, but for `--missing`, which adds to it."""
        given: dict[str, Any] = {each.name: getattr(options, each.name, None) for each in fields(self)}
        given = {name: value for name, value in given.items() if value is not None}
        given["missing"] = [*self.missing, *given.get("missing", [])]
        names_the_follow_up = given.keys() & {"time", "start", "end"}
        cleared: dict[str, Any] = dict.fromkeys(("time", "start", "end")) if names_the_follow_up else {}
        if given.get("weight", self.weight) != self.weight:
            cleared["weight_type"] = None
        return replace(self, **cleared | given)

    def with_event_labels(self, labels: Labels) -> Roles:
        """Remember the value labels of an event column that was read by its codes, and `censored` as codes."""
        code_of = {clean(label): str(code) for code, label in labels.items()} | {
            str(code): str(code) for code in labels
        }
        censored = self.censored and [code_of.get(clean(value), value) for value in self.censored]
        return replace(self, censored=censored, event_labels=list(labels.items()))

    @property
    def columns(self) -> dict[str, str]:
        """The column of each role that has one."""
        roles = ("time", "start", "end", "event", "entry", "last_free", "weight", "id")
        return {role: getattr(self, role) for role in roles if getattr(self, role)}

    @property
    def text_columns(self) -> list[str]:
        """The columns to read as they are written."""
        dates = (self.start, self.end, self.entry, self.last_free) if self.start else (self.end,)
        return [name for name in (self.id, self.event, *dates) if name]

    @property
    def unit(self) -> str | None:
        """The unit of time: as given, days for dates, or the one that the time column's name spells out."""
        words = re.findall("[a-z]+", (self.time or "days").lower())
        named = [unit for unit in DAYS_IN if unit in words]
        return self.time_unit or (named[0] if len(named) == 1 else None)
