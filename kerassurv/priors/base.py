"""What every form of prior provides."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Self

from kerassurv._core.curves import Curves
from kerassurv._core.outcome import Outcome
from kerassurv._core.types import Features

if TYPE_CHECKING:
    from kerassurv.priors.causes import Scope

# Takes the local outcomes, in which held-out rows have weight 0, and gives curves for every row.
Bound = Callable[[Outcome | None], Curves]


class Prior(ABC):
    """Someone else's model. A new form of prior is a subclass that has `bind`.

    Attributes:
        name: What tables and messages call it.
        source: Where it was published, if its file says.
        scope: The causes that it predicts, if its file or the model behind it says.

    Example:
        A life table that gives the old twice the risk of the young:

        >>> class LifeTable(ks.priors.Prior):
        ...     def bind(self, X):
        ...         curves = ks.Curves.from_incidence([10], np.where(X["age"] > 70, 0.4, 0.2))
        ...         return lambda outcome: curves
        >>> ks.priors.as_curves(LifeTable(), pd.DataFrame({"age": [50, 80]})).risk(10).round(2)
        array([0.2, 0.4])
    """

    name = "prior"
    source: str | None = None
    scope: Scope | None = None

    @abstractmethod
    def bind(self, X: Features) -> Bound:
        """Apply the model to these rows.

        Returns:
            A function from the local outcomes (or None) to one curve per row. It is called once for each fold,
            and fills in from those outcomes whatever the model leaves unsaid.
        """

    def merged(self, causes: int) -> tuple[int, ...]:
        """The channels (0 for no event, or causes) that this prior does not tell apart."""
        return ()

    def with_causes(self, labels: Sequence[object]) -> Prior:
        """This prior, with each cause that it names by label numbered as in a cohort that has these `labels`."""
        return self

    def without_scope(self) -> Self:
        bare = copy.copy(self)
        bare.scope = None
        return bare

    def in_unit(self, unit: str) -> Prior:
        """This prior, ready for outcomes that count time in `unit`. One that knows its own unit refuses another."""
        return self


def require_outcome(outcome: Outcome | None, reason: str) -> Outcome:
    if outcome is None:
        raise ValueError(f"{reason}, so the rest must come from the local outcomes: pass `y` as well.")
    return outcome
