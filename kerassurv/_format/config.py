"""The config of a `TableModel` or a `BackboneModel`: its entries in today's format, and the migrations to that."""

import json
from collections.abc import Callable
from typing import Any

from kerassurv._core.messages import listing

FORMAT_VERSION = 3

Config = dict[str, Any]

_NUMBER = int | float
_ENTRIES: dict[str, Any] = {
    "columns": str,
    "design": dict,
    "shares": list,
    "interpolation": str,
    "profile": str,
    "record": str,
    "regression": str,
    "uncertainty": str,
    "format_version": int,
    "name": str,
}
_DESIGN: dict[str, Any] = {
    "width": int,
    "levels": list,
    "hidden": list,
    "activation": str,
    "dropout": _NUMBER,
    "batch_norm": bool,
    "edges": list,
    "causes": int,
    "family": str,
    "proportional": bool,
    "time_basis": int | None,
    "alpha": _NUMBER,
}
_WITH_A_BACKBONE: dict[str, Any] = {
    "backbone": dict,
    "trained": list,
    "table": dict,
    "profile": str,
    "record": str,
    "format_version": int,
    "name": str,
}


class UnopenableError(ValueError):
    """The file may be whole, but this program cannot open it."""


class NewerFormatError(UnopenableError):
    """The file is whole, but a later release wrote it."""


def current(config: Config) -> Config:
    """A stored config of any released format, in today's, with nothing in it but the plain values that we write."""
    for older in range(_version(config), FORMAT_VERSION):
        config = _MIGRATIONS[older](config) | {"format_version": older + 1}
    _require_plain(config, _ENTRIES)
    _require_plain(config["design"], _DESIGN)
    return config


def current_with_backbone(config: Config) -> Config:
    """As `current`. The backbone itself is a Keras config, which only `BackboneModel` can check."""
    _version(config)
    _require_plain(config, _WITH_A_BACKBONE)
    return config | {"table": current(config["table"])}


def _version(config: Config) -> int:
    version = config.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise NewerFormatError(
            f"This model is stored in format {version}, and this kerassurv reads formats up to {FORMAT_VERSION}. "
            "Upgrade kerassurv to open it."
        )
    if not isinstance(version, int) or version < 1:
        raise ValueError(f"its format is {version!r}")
    return version


def _require_plain(entries: Config, kinds: dict[str, Any]) -> None:
    """Keras reads a dict under some keys as the name of something to call, so no other key and no dict gets past."""
    if unexpected := sorted(entries.keys() ^ kinds.keys()):
        raise ValueError(f"its config has, or lacks, {listing(unexpected)}, unlike any that kerassurv writes")
    for name, value in entries.items():
        items = value if isinstance(value, list) else []
        if not isinstance(value, kinds[name]) or not all(isinstance(item, _NUMBER) for item in items):
            raise ValueError(f"its config's {name!r} is not the plain value that kerassurv writes")


def _from_1_to_2(config: Config) -> Config:
    """Format 2 adds the profile, the filling of gaps and intervals. Without them, a model predicts as it did."""
    columns = json.loads(config["columns"])
    numeric = [column["name"] for column in columns["numeric"]]
    levels = {column["name"]: column["levels"] for column in columns["nominal"]}
    # A `model_` that was saved without its estimator has no record.
    old = json.loads(config["record"])
    values = old.get("values", {})
    profile = {
        "columns": old.get("columns", [*numeric, *levels]),
        "named": values.get("named_columns_", True),
        "numeric": numeric,
        "summary": None,
        "levels": levels,
        "fingerprint": None,
    }
    record = {}
    if old:
        record = {name.removesuffix("_"): value for name, value in (values | old["tables"]).items()}
        del record["named_columns"]
        record["parameters"] = old["parameters"]
    new = {
        "columns": columns | {"fill": None},
        "profile": profile,
        "record": record,
        "regression": None,
        "uncertainty": None,
    }
    return config | {name: json.dumps(value) for name, value in new.items()}


def _from_2_to_3(config: Config) -> Config:
    """Format 3 compresses tails and has rules for levels. An older model still clips, and counts a new level a gap."""
    columns = json.loads(config["columns"])
    rule = {"folding": "case", "markers_are_missing": True, "aliases": {}, "other_code": 0}
    nominal = [column | {"rule": rule} for column in columns["nominal"]]
    return config | {"columns": json.dumps(columns | {"nominal": nominal, "compression": None})}


_MIGRATIONS: dict[int, Callable[[Config], Config]] = {1: _from_1_to_2, 2: _from_2_to_3}
