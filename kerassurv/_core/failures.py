"""Making one short message of what TensorFlow, Keras or the disk raised."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

_LONGEST = 300
_COLOURS = re.compile(r"\x1b\[\d+m")
# Where Keras and TensorFlow say which layer or node failed, and not why.
_WHERE = re.compile(
    r"Exception encountered when calling \S+|(?s:Arguments received by .*)|\{\{\w+ [^}]*\}\}|\[\[.*\]\]|\[Op:.*"
    r"|(?s:Graph execution error:.*\n\n(?=\S))"
)


def gist(error: BaseException | str) -> str:
    text = _COLOURS.sub("", str(getattr(error, "message", error)))
    text = " ".join(_WHERE.sub("", text).split()).rstrip(".") or type(error).__name__
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]} ..."


@contextmanager
def explaining(what: str, kind: type[Exception] = Exception) -> Iterator[None]:
    """Around a call of the user's model, which may raise anything."""
    try:
        yield
    except kind as error:
        raise ValueError(f"{what} ({gist(error)}).") from error
