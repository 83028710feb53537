"""Self-contained HTML pages: a model's evaluation, and a calculator for an equation."""

from kerassurv.report.calculator_page import calculator
from kerassurv.report.page import write

__all__ = ["calculator", "write"]
