import json
import math

from sensegate_export.papers.tables import Row, Table

TABLE = Table(
    "falls",
    "Falls",
    {"f1": ".3f", "mse": ".1e"},
    [
        Row("lstm", [{"f1": f1, "mse": 2e-4} for f1 in (0.7, 0.8, 0.9)], {"f1": 0.75}),
        Row("majority", [{"f1": math.nan, "mse": 0.03}]),
    ],
)


def test_a_cell_has_the_mean_the_spread_and_the_papers_figure():
    assert TABLE.markdown().splitlines() == [
        "**Falls**",
        "",
        "| model    | f1                 | mse        |",
        "| -------- | ------------------ | ---------- |",
        "| lstm     | .800 ± .100 (.750) | 2.0e-4 ± 0 |",
        "| majority | –                  | 3.0e-2     |",
    ]


def test_json_rows_are_flat_and_hold_no_nan():
    lstm, majority = map(json.loads, TABLE.json_lines())
    assert lstm == {
        "dataset": "falls",
        "model": "lstm",
        "f1": 0.8,
        "mse": 2e-4,
        "seeds": 3,
        "spread": {"f1": 0.1, "mse": 0.0},
        "runs": [{"f1": f1, "mse": 2e-4} for f1 in (0.7, 0.8, 0.9)],
        "paper": {"f1": 0.75},
    }
    assert majority["f1"] is None
    assert majority["spread"] == {"f1": None, "mse": None}
