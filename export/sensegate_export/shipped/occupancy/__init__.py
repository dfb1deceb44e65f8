"""Occupancy from any of temperature, humidity, light, CO2 and motion."""

from pathlib import Path

from sensegate_export.shipped.occupancy.figures import score

__all__ = ["build", "score"]


def build(data: Path, out: Path) -> Path:
    from sensegate_export.shipped.occupancy import building  # only this half needs torch

    return building.build(data, out)
