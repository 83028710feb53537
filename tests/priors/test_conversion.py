"""`as_curves` and the rows that it is given."""

import pytest

from kerassurv import priors
from tests.priors.shared import cox


def test_the_outcomes_must_be_those_of_the_rows(gbsg):
    X, y = gbsg
    equation = cox({"nodes": 0.05})
    with pytest.raises(ValueError, match="`X` has 686 rows, but `y` has 100"):
        priors.as_curves(equation, X, y[:100])
    with pytest.raises(ValueError, match="`X` and `y` have different indexes"):
        priors.as_curves(equation, X, y[::-1])
    assert len(priors.as_curves(equation, {"nodes": X["nodes"].tolist()}, y[::-1])) == 686
