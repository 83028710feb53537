"""The largest inputs accepted. Anything larger is refused before the costly work starts."""

INTERVALS = 2_000
CAUSES = 50
LEVELS = 50_000
MEMBERS = 2_000
WEIGHTS = 500_000_000
PRIOR_FILE_BYTES = 1_000_000
PRIOR_TERMS = 10_000
PRIOR_EXAMPLES = 20
PRIOR_DEFINITIONS = 200
GROUP_COLUMNS = 8
SPLINE_KNOTS = 30
CALCULATOR_FIELDS = 500
EXPRESSION_CHARACTERS = 1_000
MODEL_FILE_BYTES = 4_000_000_000
TABLE_FILE_BYTES = 2_000_000_000
UNPACKED_BYTES = 2_000_000_000
UNPACKED_BYTES_PER_BYTE = 200
TABLE_CELLS = 500_000_000
SHEET_CELLS = 50_000_000
SHEET_CELLS_PER_FILLED_CELL = 100


def check(count: int, limit: int, what: str, advice: str = "") -> None:
    if count > limit:
        raise ValueError(f"Too many {what}: {count:,}, and the limit is {limit:,}. {advice}".strip())
