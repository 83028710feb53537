"""Plots as SVG."""

import io
import re

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

# At this width in inches, the lettering can still be read on a phone, and two figures fit across a printed page.
_WIDTH = 4.8
# XML cannot hold these, and a label could.
_CONTROL_CHARACTERS = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def as_svg(ax: Axes, xlabel: str | None = None) -> bytes:
    """The axis's figure, which is closed."""
    if xlabel:
        ax.set_xlabel(xlabel, parse_math=False)
    figure = ax.get_figure(root=True)
    assert figure is not None
    figure.set_figwidth(_WIDTH)
    svg = io.BytesIO()
    try:
        # Text stays text, so that it can be edited; and the same figure gives the same bytes.
        with plt.rc_context({"svg.fonttype": "none", "svg.hashsalt": "kerassurv"}):
            figure.savefig(svg, format="svg", metadata={"Date": None})
    finally:
        plt.close(figure)
    return _CONTROL_CHARACTERS.sub(b" ", svg.getvalue())
