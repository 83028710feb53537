"""`SurvivalNet`, the scikit-learn estimator."""

import copy
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

import joblib
import keras
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from kerassurv._borrowing.procedure import HeldOut
from kerassurv._borrowing.scoring import log_loss_of, needs_a_log_loss
from kerassurv._core.alignment import row_labels
from kerassurv._core.curve_input import OneCause
from kerassurv._core.curves import Curves
from kerassurv._core.event_codes import Label
from kerassurv._core.fingerprint import HashedRows
from kerassurv._core.origin import Origin
from kerassurv._core.problems import as_frame, refuse, warn_of
from kerassurv._core.threads import allowing
from kerassurv._core.types import Column, Features, Outcomes, PathLike, PriorLike, Times
from kerassurv._estimator import fitting, intervals, paths
from kerassurv._format.record import FitRecord
from kerassurv._intake.array_profile import ArrayRows
from kerassurv._intake.blocks import Blocks
from kerassurv._intake.parts import table_in
from kerassurv._intake.trust import Trusted
from kerassurv._learners.assembly import Blueprint
from kerassurv._learners.backbone import inference as backbone_inference
from kerassurv._learners.packed import inference
from kerassurv._storage import model_files
from kerassurv.layers import BackboneModel, FrailtyHead, TableModel
from kerassurv.metrics.caveats import warn_if_apparent
from kerassurv.metrics.cohort import Cohort
from kerassurv.metrics.scores import integrated
from kerassurv.priors import CoxEquation, from_model


class SurvivalNet(BaseEstimator):
    """An ensemble of survival networks, for a table or on a backbone, which can borrow from someone else's model.

    Folds x etas x repeats train side by side as one packed network. The members of the chosen etas are the
    ensemble. A Bayesian regression is fitted beside them: it says how sure each risk is, and by default it gets
    a share of the prediction by its held-out score.

    Args:
        backbone: A function that returns a new Keras model, from images, sequences or text to features
            `(batch, width)`. `X` is then an array of any rank, or a dict of them, which may hold a DataFrame too.
            A frozen backbone's features are computed once and fitted as a table. Any other is trained, with the
            `hidden` layers after it, once for each eta and fold; `"auto"` then tries three etas, in one repeat.
        family: A link (`"logit"`, `"cloglog"`, `"log"`) or a frailty (`"gamma"`, `"inverse_gaussian"`,
            `"box_cox"`, `"igg"`, `"positive_stable"`). `"auto"` is the logit link, and lets the regression share
            in the prediction if the model is neither linear nor proportional.
        proportional: Whether effects are the same at all times. None: True for frailty and linear models.
        hidden: The layers' widths; `()` is a linear model. A proportional one is solved exactly, on all the rows,
            so the arguments that govern training do not affect it.
        penalty: For that model, the weight of half the sum of the squared standardised coefficients. 0 is
            maximum likelihood. `"auto"` is 1, or what the data favour if there are under 20 events a coefficient.
        dropout: The rate after each hidden layer.
        intervals: The most intervals of the time grid, or the edges themselves.
        eta: The prior's weight: a number, a list to choose from, or `"auto"`. Without a prior it is 0.
        folds: Cross-validation folds. 1 trains on all rows for all `epochs`.
        repeats: How many times the folds are drawn.
        epochs: The most passes over the rows.
        patience: Epochs without a better held-out loss before an eta's members stop. None runs them all.
        batch_size: Rows per step.
        learning_rate: For an optimiser given by name.
        optimizer: `"adamw"`, `"adam"`, `"rmsprop"`, `"sgd"`, or a Keras optimiser.
        weight_decay: For `"adamw"`, on the kernels of a model with hidden layers.
        averaging: Keep a running mean of the weights over about this many epochs; 0 for none.
        activation: The hidden layers' activation, by its Keras name.
        batch_norm: Whether to normalise after each hidden layer.
        bins: Piecewise-linear bins added for each numeric column.
        time_basis: How many hat functions let effects change over time; None frees every interval.
        interpolation: `"constant_hazard"` or `"constant_density"` between the edges.
        alpha: The index of the `"igg"` family.
        recalibrate: Whether to correct the prior's level, slope and time trend first.
        extend: Whether to add to the prior the effects that the local data suggest it lacks. If None, it is
            also off whenever `recalibrate` is.
        distil_over: Take the KL term over the whole `"horizon"`, or only where a row was `"at_risk"`.
        selection: Blend the etas that the held-out scores support (`"robust"`), or take the `"lowest"`.
            These last four follow `eta` if None: the first choice with `"auto"`, else the paper's.
        weight_type: What `sample_weight` means: `"frequency"` (counts of identical rows) or `"sampling"` (inverse
            probabilities of inclusion). If None, fractional weights are sampling weights, and unequal integers are
            an error.
        missing_strategy: `"indicator"` gives a column's missing values an effect of their own. `"impute"` imputes
            them: by multiple imputation for an exact linear model, and by conditional means for a network. `"drop"`
            fits the complete rows. `"auto"` imputes for a linear model with `penalty=0`, and else uses indicators.
        min_frequency: Levels with fewer subjects than this are pooled into one infrequent level.
        trusted: Columns that you vouch for, or `"all"`. The checks of values and of leaks pass them, in `fit`
            and in `predict`. It can be set after `fit`.
        n_jobs: The most threads that kerassurv starts; -1 for one per core. No result depends on it.
            TensorFlow's own threads are not counted.
        random_state: A seed; None draws a new one.
        verbose: Whether to show a progress bar. `"auto"` shows it in a terminal.

    Attributes:
        model_: One Keras model, from a dict of raw columns, and any arrays, to log-probabilities.
        regression_share_: The Bayesian regression's weight in the prediction.
        eta_: The eta with the largest share of the ensemble.
        borrowing_: Cross-validated scores of the local data, the prior and each eta. None without a prior.
        prior_calibration_: Each prior's observed-to-expected ratio, calibration slope and weight.
        cv_score_: The cross-validated `score`; None if `folds=1`.
        history_: The losses of each eta in each epoch.
        penalty_: The penalty that an exact linear model used; None for any other model.
        coefficients_: Its coefficients and their standard errors; None likewise. See `ks.explain.coefficients`.
        causes_: The labels of causes 1 to q.
        metadata_: A dict of your own JSON values, saved with the model.

    Example:
        >>> X, y = ks.datasets.load("gbsg")
        >>> net = ks.SurvivalNet().fit(X[::2], y[::2])
        >>> net.predict(X[1::2]).risk([365, 1825]).shape
        (343, 2)
        >>> net.check(X[1::2].assign(hormon=9))["column"].tolist()
        ['hormon']
        >>> net.save("breast.keras")
        >>> ks.load("breast.keras").score(X[1::2], y[1::2]) == net.score(X[1::2], y[1::2])
        True
        >>> net.export("served", times=[365]).name
        '1'
    """

    _model: TableModel | BackboneModel | Blueprint

    def __init__(
        self,
        *,
        backbone: Callable[[], keras.Model] | None = None,
        family: str = "auto",
        proportional: bool | None = None,
        hidden: Sequence[int] = (64, 64),
        penalty: float | str = "auto",
        dropout: float = 0.1,
        intervals: int | ArrayLike = 40,
        eta: str | ArrayLike = "auto",
        folds: int = 5,
        repeats: int | str = "auto",
        epochs: int = 200,
        patience: int | None = 10,
        batch_size: int | str = "auto",
        learning_rate: float = 3e-3,
        optimizer: str | keras.optimizers.Optimizer = "adamw",
        weight_decay: float = 0.05,
        averaging: float = 2.0,
        activation: str = "gelu",
        batch_norm: bool = False,
        bins: int | str = "auto",
        time_basis: int | None = 5,
        interpolation: str = "constant_hazard",
        alpha: float = 0.5,
        recalibrate: bool | None = None,
        extend: bool | None = None,
        distil_over: str | None = None,
        selection: str | None = None,
        weight_type: str | None = None,
        missing_strategy: str = "auto",
        min_frequency: int = 3,
        trusted: Trusted = (),
        n_jobs: int | None = -1,
        random_state: int | np.random.Generator | np.random.RandomState | None = 0,
        verbose: int | str = "auto",
    ) -> None:
        self.backbone = backbone
        self.family = family
        self.proportional = proportional
        self.hidden = hidden
        self.penalty = penalty
        self.dropout = dropout
        self.intervals = intervals
        self.eta = eta
        self.folds = folds
        self.repeats = repeats
        self.epochs = epochs
        self.patience = patience
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.optimizer = optimizer
        self.weight_decay = weight_decay
        self.averaging = averaging
        self.activation = activation
        self.batch_norm = batch_norm
        self.bins = bins
        self.time_basis = time_basis
        self.interpolation = interpolation
        self.alpha = alpha
        self.recalibrate = recalibrate
        self.extend = extend
        self.distil_over = distil_over
        self.selection = selection
        self.weight_type = weight_type
        self.missing_strategy = missing_strategy
        self.min_frequency = min_frequency
        self.trusted = trusted
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Features,
        y: Outcomes,
        prior: PriorLike | None = None,
        sample_weight: Column | None = None,
        groups: Column | None = None,
        callbacks: Sequence[keras.callbacks.Callback] = (),
    ) -> SurvivalNet:
        """Check the cohort, train, choose eta, and keep the chosen members.

        Args:
            X: A DataFrame or array `(rows, columns)` of numbers, text, booleans and gaps. With a `backbone`,
                an array `(rows, ...)`, or a dict of them by the names of its inputs, with any table beside them.
            y: From `ks.outcomes`, or a scikit-survival structured array.
            prior: Anything that `ks.priors.as_curves` takes, or the path of a prior file, a saved model or
                an export. A list or dict of them is weighted by what the local data support. With a `backbone`, a
                Keras model that ends in one of our heads will do too.
            sample_weight: One weight per row, of the estimator's `weight_type`.
            groups: Each row's subject. It means the same as `subject` in `ks.outcomes`.
            callbacks: Keras callbacks. They get the training and epoch events, with the members' mean
                `loss` and `val_loss`, and can stop training or change the learning rate.

        Raises:
            ValueError: With every problem that `ks.check` finds.
        """
        data = fitting.Data(X, y, fitting.open_paths(prior, _load), sample_weight, groups)
        self._fit(data, callbacks or ())
        return self

    @property
    def model_(self) -> TableModel | BackboneModel:
        if isinstance(self._model, Blueprint):
            self._model = self._model.build()
        return self._model

    @property
    def regression_share_(self) -> float:
        """The Bayesian regression's weight in the prediction. The networks have the rest."""
        return self._table_model.regression_share

    @property
    def feature_names_in_(self) -> np.ndarray:
        return np.array(self.model_.profile.columns, object)

    @property
    def n_features_in_(self) -> int:
        return len(self.model_.profile.columns)

    @property
    def edges_(self) -> np.ndarray:
        """The edges of the time grid, `(K + 1,)`. The last is as far as the model can predict."""
        return self.model_.edges

    @property
    def theta_(self) -> float:
        """The frailty parameter, averaged over the members."""
        head = self._table_model.network.head
        if not isinstance(head, FrailtyHead) or not head.proportional:
            raise AttributeError(
                "Only a proportional frailty model has theta_. A link has none, and in the fully neural "
                "scheme the network can absorb it."
            )
        return float(np.average(np.ravel(head.integral.theta), weights=self._table_model.pool.shares))

    def check(self, X: Features) -> pd.DataFrame:
        """Everything that `predict` would refuse or warn of in these rows, as a table like `ks.check`'s."""
        check_is_fitted(self)
        _, problems = self.model_.profile.read(X, self.trusted)
        return as_frame([*self.model_.profile.forecast_problems(), *problems], len(table_in(X)))

    def predict(self, X: Features) -> Curves:
        """The curves of these rows. Columns are found by name; an array's, by position.

        Raises:
            ValueError: With every problem that `check` finds. One is that the model learned from features that
                changed along start/stop rows: see `predict_path` and `ks.landmarks`.
        """
        return self._curves(X, self._read(X))

    def predict_path(self, X: Features, entry: Column, subject: Column | None = None) -> Curves:
        """The curve of a subject whose features take the values that you supply, each from its own time.

        It is a risk only if the path could be known in advance, as a planned dose or the season can. For a lab
        result, which the subject must be alive to have, forecast with `ks.landmarks`.

        Args:
            X: The path's values, with a row for each change.
            entry: When each row's values take effect. They hold until the next row's, and the last to the horizon.
            subject: Each row's path, if there are several.

        Returns:
            One curve for each path, in order of first appearance, given no event by its first entry.

        Example:
            >>> X, y = ks.datasets.load("pbcseq")
            >>> net = ks.SurvivalNet(hidden=(), family="cloglog").fit(X[["albumin"]], y)
            >>> paths = pd.DataFrame({"albumin": [3.5, 3.5, 2.5]})
            >>> steady, falling = net.predict_path(paths, [0, 0, 730], ["steady", "falling", "falling"]).risk(1825)
            >>> bool(falling > 2 * steady)
            True
        """
        return paths.along_paths(self._curves(X, self._read(X, forecast=False)), entry, subject)

    def _curves(self, X: Features, rows: Blocks | ArrayRows) -> Curves:
        model = self.model_
        log_probs: np.ndarray | OneCause
        if isinstance(rows, ArrayRows):
            log_probs = backbone_inference.log_probs(model, rows)
            index = row_labels(rows.table)
            blocks = [rows.beside.numbers, *rows.blocks]
        else:
            with allowing(self.n_jobs):
                log_probs = inference.log_probs(model, rows)
            index = row_labels(X)
            blocks = list(rows)
        curves = Curves(log_probs, self.edges_, model.interpolation, index=index, cause_labels=self.causes_)
        if model.profile.fingerprint is None:
            return curves
        uncertainty = self._table_model.uncertainty
        memory = HashedRows.of(model.profile.fingerprint, *blocks)
        is_observed = uncertainty is not None and uncertainty.is_observed_from_zero
        return curves.with_origin(Origin(memory, is_observed_from_zero=is_observed))

    def predict_interval(
        self,
        X: Features,
        times: Times,
        level: float = 0.95,
        cause: Label | None = None,
        extrapolate: bool = False,
        given: Times | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """How sure each risk is: an interval for the true risk among people with a row's features.

        It always holds `predict`'s own risk. It cannot see that these rows come from another population.
        A model with a `backbone` gives none.

        Args:
            X: The rows, as in `predict`.
            times: One time, a list of times, or each row's own: a Series, or an array `(rows, T)`.
            level: The share of such intervals that should hold the true risk.
            cause: A cause's number or label; by default, an event of any cause.
            extrapolate: Whether to continue the last interval's hazard past the horizon.
            given: A time, or one per row, that is known to have passed with no event, as in `Curves.given`.

        Returns:
            `(low, high)`, each shaped as `predict(X).risk(times)`.

        Example:
            >>> X, y = ks.datasets.load("gbsg")
            >>> net = ks.SurvivalNet(hidden=()).fit(X, y)
            >>> low, high = net.predict_interval(X[:3], [365, 1825])
            >>> risk = net.predict(X[:3]).risk([365, 1825])
            >>> low.shape, bool(((low < risk) & (risk < high)).all())
            ((3, 2), True)
        """
        self._require_a_table(
            "gives no interval, since nothing says how far its features can be trusted and the members' spread is "
            "too narrow. For how well it predicts on average, with standard errors, use ks.validate."
        )
        request = intervals.Request(times, level, cause, extrapolate, given, row_labels(X))
        blocks = self._read(X)
        assert isinstance(blocks, Blocks)
        with allowing(self.n_jobs):
            return intervals.predict(self.model_, blocks, self.causes_, request)

    def score(self, X: Features, y: Outcomes, sample_weight: Column | None = None) -> float:
        """Minus the integrated Brier score, so that higher is better.

        With delayed entry, start/stop rows or interval censoring, it is minus a log loss.
        """
        curves = self._curves(X, self._read(X, forecast=not Cohort(y, sample_weight).outcome.is_start_stop))
        cohort = Cohort(y, sample_weight, restart=False, curves=curves)
        warn_if_apparent(cohort.outcome, cohort.match(curves))
        if needs_a_log_loss(cohort.outcome):
            return -log_loss_of(cohort.outcome, cohort.match(curves, 1))
        return -integrated(cohort, curves, None, None, np.square)

    def to_equation(
        self, X: Features, times: Times, time_unit: str, cause: Label | None = None, tolerance: float | None = None
    ) -> CoxEquation:
        """This model as an equation that can be printed, saved with `ks.priors.save`, and borrowed.

        It is exact for a linear cloglog model of one cause. Any other is approximated with splines and a few
        interactions. No knot, range or worked example in it is one or two rows' value.

        Args:
            X: The cohort's rows, `(rows, columns)`. They place the knots, and the distance is measured on them.
            times: The times at which the equation gives the risk.
            time_unit: The unit that the model was fitted in: hours, days, weeks, months or years.
            cause: With competing risks, the label or number of the cause whose cumulative incidence it gives.
                None is the first event of any cause.
            tolerance: The difference in risk that 95% of the rows must be within, at every time. By default it
                is 0.1, or less for a rare event.

        Returns:
            The equation. Its `distance` has the `mean`, `p95` and `largest` difference from this model's risks,
            and says whether it is `exact`.

        Raises:
            ValueError: If the approximation is not within `tolerance`.

        Example:
            >>> X, y = ks.datasets.load("gbsg")
            >>> net = ks.SurvivalNet(hidden=(), family="cloglog").fit(X, y)
            >>> net.to_equation(X, times=[365, 1825], time_unit="days")
            CoxEquation(terms=9, times=[365.0, 1825.0], exact)
        """
        self._require_a_table("is no equation of a table's columns. To lend it as a prior, `save` it.")
        return from_model.to_equation(self, X, times, time_unit, cause, tolerance)

    def save(self, path: PathLike) -> None:
        """Write a `.keras` file, atomically. It holds no code, no prior and no training row.

        Raises:
            ValueError: If there is a backbone that `ks.load` could not open again, as with a `Lambda` layer.
        """
        model_files.save(self._recorded(), path)

    def export(self, path: PathLike, times: Times | None = None, example: Features | None = None) -> Path:
        """Write the next version folder of a SavedModel for TF-Serving, and return it. See `ks.export`."""
        from kerassurv._estimator.files import export

        return export(self, path, times, example=example)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        tags.input_tags.categorical = True
        tags.input_tags.sparse = True
        tags.input_tags.three_d_array = self.backbone is not None
        tags.target_tags.required = True
        return tags

    def __sklearn_clone__(self) -> Self:
        # A deep copy of the backbone's function would unfreeze weights of the Keras models that it holds.
        template = copy.copy(self)
        template.backbone = None
        cloned = BaseEstimator.__sklearn_clone__(template)
        cloned.backbone = self.backbone
        return cloned

    def __getstate__(self) -> dict[str, object]:
        state = dict(super().__getstate__())
        # Plain pickle cannot write a lambda, or a function that was made inside another.
        if "<" in getattr(self.backbone, "__qualname__", ""):
            state["backbone"] = joblib.wrap_non_picklable_objects(self.backbone, keep_wrapper=False)
        return state

    @property
    def _table_model(self) -> TableModel:
        return self.model_.table if isinstance(self.model_, BackboneModel) else self.model_

    def _require_a_table(self, otherwise: str) -> None:
        check_is_fitted(self)
        if isinstance(self.model_, BackboneModel):
            raise ValueError(f"A model with a `backbone` {otherwise}")

    def _fit(self, data: fitting.Data, callbacks: Sequence[keras.callbacks.Callback] = ()) -> HeldOut | None:
        """Also returns each row's held-out loss, which a search compares and the estimator must not keep."""
        fitted = fitting.fit(self.get_params(deep=False), data, callbacks)
        blueprint = fitted.blueprint
        # Starting TensorFlow takes longer than an exact fit does, so that waits until the Keras model is wanted.
        if isinstance(blueprint, Blueprint) and fitted.record.coefficients is not None:
            self._adopt(blueprint, fitted.record)
        else:
            self._adopt(blueprint.build(), fitted.record)
        return fitted.held_out

    def _read(self, X: Features, forecast: bool = True) -> Blocks | ArrayRows:
        check_is_fitted(self)
        blocks, problems = self.model_.profile.read(X, self.trusted)
        refuse([*(self.model_.profile.forecast_problems() if forecast else ()), *problems])
        warn_of(problems)
        assert blocks is not None
        return blocks

    def _adopt(self, model: TableModel | BackboneModel | Blueprint, record: FitRecord) -> None:
        self._model = model
        self.eta_ = record.eta
        self.cv_score_ = record.cv_score
        self.causes_ = record.causes
        self.metadata_ = record.metadata
        self.history_ = record.history
        self.borrowing_ = record.borrowing
        self.prior_calibration_ = record.prior_calibration
        self.penalty_ = record.penalty
        self.coefficients_ = record.coefficients

    def _recorded(self) -> TableModel | BackboneModel:
        """`model_`, carrying what `load` needs to rebuild this estimator."""
        check_is_fitted(self)
        record = FitRecord(
            parameters=self.get_params(deep=False),
            eta=self.eta_,
            cv_score=self.cv_score_,
            causes=self.causes_,
            metadata=self.metadata_,
            history=self.history_,
            borrowing=self.borrowing_,
            prior_calibration=self.prior_calibration_,
            penalty=self.penalty_,
            coefficients=self.coefficients_,
        )
        self.model_.record = record.to_json()
        return self.model_


def _load(path: PathLike) -> SurvivalNet:
    # That module imports this one, and all of serving, which a fit with no path to open need not wait for.
    from kerassurv._estimator.files import load_net

    return load_net(path)
