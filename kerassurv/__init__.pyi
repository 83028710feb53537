from . import callbacks as callbacks
from . import datasets as datasets
from . import distributions as distributions
from . import explain as explain
from . import layers as layers
from . import losses as losses
from . import metrics as metrics
from . import models as models
from . import plots as plots
from . import priors as priors
from . import report as report
from . import streaming as streaming
from . import tables as tables
from . import tuning as tuning
from ._core.curves import Curves as Curves
from ._core.gridding import time_grid as time_grid
from ._core.nonparametric import marginal_curves as marginal_curves
from ._core.outcome import outcomes as outcomes
from ._core.targets import make_targets as make_targets
from ._estimator.survival_net import SurvivalNet as SurvivalNet
from ._estimator.survival_net import export as export
from ._estimator.survival_net import load as load
from ._intake.cohort import check as check
from .distributions import distribution as distribution
from .metrics import evaluate as evaluate

__version__: str
