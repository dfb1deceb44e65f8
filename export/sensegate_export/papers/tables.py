"""Results over several seeds beside a paper's figures, as Markdown or as JSON Lines."""

import json
import math
import re
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

Scores = Mapping[str, float]


@dataclass(frozen=True)
class Row:
    model: str
    runs: Sequence[Scores]  # one for each seed; a baseline has one
    paper: Scores = field(default_factory=dict)

    def mean(self, metric: str) -> float:
        return statistics.fmean(run[metric] for run in self.runs)

    def spread(self, metric: str) -> float:
        """The sample standard deviation; NaN for a single run."""
        values = [float(run[metric]) for run in self.runs]
        return statistics.stdev(values) if values[1:] and math.isfinite(sum(values)) else math.nan


@dataclass(frozen=True)
class Table:
    dataset: str
    title: str
    columns: Mapping[str, str]  # each metric's format specification
    rows: Sequence[Row]

    def markdown(self) -> str:
        """Cells read `mean ± spread (paper)`."""
        lines = [["model", *self.columns]]
        for row in self.rows:
            lines.append([row.model, *(_cell(row, *column) for column in self.columns.items())])
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        body = (f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
        return "\n".join((f"**{self.title}**", "", *body))

    def json_lines(self) -> Iterator[str]:
        for row in self.rows:
            yield json.dumps(
                {
                    "dataset": self.dataset,
                    "model": row.model,
                    **{metric: _rounded(row.mean(metric)) for metric in self.columns},
                    "seeds": len(row.runs),
                    "spread": {metric: _rounded(row.spread(metric)) for metric in self.columns},
                    "runs": [
                        {metric: _rounded(run[metric]) for metric in self.columns}
                        for run in row.runs
                    ],
                    "paper": dict(row.paper),
                }
            )


def _cell(row: Row, metric: str, spec: str) -> str:
    cell = _number(row.mean(metric), spec)
    if not math.isnan(spread := row.spread(metric)):
        cell += f" ± {_number(spread, spec) if spread else 0}"
    if metric in row.paper:
        cell += f" ({_number(row.paper[metric], spec)})"
    return cell


def _number(value: float, spec: str) -> str:
    if math.isnan(value):
        return "–"
    text = format(value, spec).replace("e-0", "e-")
    return re.sub(r"^(-?)0", r"\1", text) if spec == ".3f" else text


def _rounded(value: float) -> float | None:
    return None if math.isnan(value) else float(f"{value:.6g}")
