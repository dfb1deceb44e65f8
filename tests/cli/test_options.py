from importlib import metadata

import pytest

from sensegate.cli.options import column_map
from sensegate.errors import SensegateError
from tests.command import sensegate


def test_columns_are_split_at_the_first_equals_sign():
    assert column_map(["X = a=b:g", "light="]) == {"x": "a=b:g", "light": ""}


@pytest.mark.parametrize("columns", [["x"], ["=a"], ["x=a", "X=b"]])
def test_a_malformed_or_repeated_column_is_refused(columns):
    with pytest.raises(SensegateError, match="--column"):
        column_map(columns)


def test_the_version_is_the_packages():
    assert sensegate("--version").stdout == f"sensegate {metadata.version('sensegate')}\n"
