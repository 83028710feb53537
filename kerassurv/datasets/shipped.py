"""The cohorts in `data/`. Their credit and licence are in `data/CREDITS.md`."""

from pathlib import Path

import pandas as pd

from kerassurv._core.messages import check_choice
from kerassurv._core.outcome import outcomes

NAMES = ("rotterdam", "gbsg", "flchain", "mgus2", "pbcseq")
_DATA = Path(__file__).with_name("data")


def load(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The features and outcomes of a shipped cohort.

    - `"rotterdam"` (2,982 rows) and `"gbsg"` (686): breast cancer, days to recurrence or death. Both have
      the same columns and coding: `size` is a class in mm, and `grade` 2 includes grade 1.
    - `"flchain"` (7,874): serum free light chains, days to death.
    - `"mgus2"` (1,384): months to a plasma cell malignancy (cause 1) or to death before it (cause 2).
    - `"pbcseq"` (1,945 start/stop rows of 312 patients): primary biliary cirrhosis, with the results of each visit.
      Days to a liver transplant (cause 1) or to death (cause 2). `age` is at the first visit.

    Args:
        name: One of `NAMES`.

    Returns:
        `X`, a DataFrame `(rows, columns)`; and `y`, as `ks.outcomes` returns it.

    Example:
        >>> X, y = ks.datasets.load("gbsg")
        >>> len(X), int(y["event"].sum())
        (686, 299)
    """
    check_choice("name", name, NAMES)
    table = pd.read_csv(_DATA / f"{name}.csv")
    roles = [role for role in ("time", "event", "entry", "subject") if role in table]
    return table.drop(columns=roles), outcomes(**{role: table[role] for role in roles})


def prior_file() -> Path:
    """The example prior file: a published Cox equation from Rotterdam, for the columns of `"gbsg"`.

    Example:
        >>> ks.datasets.prior_file().name
        'rotterdam.toml'
    """
    return _DATA / "rotterdam.toml"
