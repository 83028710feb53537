"""Rebuilding a saved estimator's optimiser. Keras's own deserialiser would call any function that a file names."""

from collections.abc import Iterable
from typing import Any

import keras

_BASE_CLASSES = (keras.optimizers.Optimizer, keras.optimizers.schedules.LearningRateSchedule)
_SCALAR = bool | int | float | str | None


def restore_optimizer(description: dict[str, Any], custom_classes: Iterable[object] = ()) -> keras.Optimizer:
    """Rebuild the optimiser that `describe_optimizer` described.

    Only Keras's optimisers and schedules, and those among `custom_classes`, are constructed. Their arguments are
    scalars, lists of scalars, or other such objects.

    Raises:
        ValueError: If `description` names anything else, or the constructor rejects its settings.
    """
    builtin_classes = [*vars(keras.optimizers).values(), *vars(keras.optimizers.schedules).values()]
    classes = {
        _get_class_key(each.__module__, each.__name__): each
        for each in (*custom_classes, *builtin_classes)
        if isinstance(each, type) and issubclass(each, _BASE_CLASSES)
    }

    def restore_value(value: Any) -> Any:
        if all(isinstance(item, _SCALAR) for item in (value if isinstance(value, list) else [value])):
            return value
        if not isinstance(value, dict) or not isinstance(value.get("config"), dict):
            raise ValueError("its settings are not scalars, schedules or optimisers")
        key = _get_class_key(value.get("module"), value.get("class_name"))
        if key not in classes:
            raise ValueError(f"{key[1]!r} is neither one of Keras's optimisers or schedules nor registered with Keras")
        return classes[key](**{name: restore_value(item) for name, item in value["config"].items()})

    try:
        optimizer = restore_value(description)
        if not isinstance(optimizer, keras.optimizers.Optimizer):
            raise ValueError("it is not an optimiser")
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The saved `optimizer` cannot be rebuilt: {str(error).rstrip('.')}. To fit this model again, first pass "
            "the optimiser to set_params(optimizer=...)."
        ) from error
    return optimizer


def _get_class_key(module: object, class_name: object) -> tuple[bool, str]:
    """A user's class may share a name with one of Keras's. Its own module may be `__main__` in one program only."""
    return str(module).partition(".")[0] == "keras", str(class_name)
