"""Every Python and YAML block of the README and the docs is run, as a reader would copy it."""

import runpy

import pytest
import yaml

from sensegate.fleet.config import load_fleet
from sensegate.formats.model_file import read_manifest
from sensegate.formats.yaml_file import read_yaml
from sensegate.model.bundle import shipped_models
from sensegate.pipelines.config import build_engines, load_config
from sensegate_export.training.config import Config as TrainingConfig
from tests import excerpts
from tests.docs import PAGES, ROOT, blocks
from tests.toy import toy
from tests.wrist import falling, joined

# `tests/test_plugins.py` installs this page's package, which its config needs.
OWN_TEST = ROOT / "docs/how-to/plugin.md"


def every(language):
    return [
        pytest.param(block, id=f"{page.relative_to(ROOT)}-{number}")
        for page in PAGES
        for number, block in enumerate(blocks(page, language), 1)
        if page != OWN_TEST
    ]


@pytest.mark.parametrize("block", every("python"))
def test_a_python_block_runs(block, tmp_path, monkeypatch, capsys):
    """It is given the arrays `x`, `y` and `z`, of a fall and of getting up again."""
    monkeypatch.chdir(tmp_path)
    (script := tmp_path / "block.py").write_text(block)
    runpy.run_path(str(script), dict(zip("xyz", joined(falling(0.0, 60)).values.T, strict=True)))
    assert capsys.readouterr().out or len(list(tmp_path.iterdir())) > 1, "it made nothing"


def check_gateway(path, document):
    """A block may show only some keys, and may name a model of the reader's own."""
    path.write_text(yaml.safe_dump({"pipelines": {"fall": {"model": "fall"}}} | document))
    config = (load_fleet if "fleet" in document else load_config)(path)
    own = toy(task="binary", channels=("x", "y", "z"))
    engines = build_engines(config, lambda m: excerpts.bundle(m) if m in shipped_models() else own)
    assert engines.keys() == config.pipelines.keys()


@pytest.mark.parametrize("block", every("yaml"))
def test_a_yaml_block_is_accepted_by_the_command_that_reads_it(block, tmp_path):
    document, path = yaml.safe_load(block), tmp_path / "block.yaml"
    path.write_text(block)
    if "onnx" in document:
        assert read_manifest(path)[0].name == document["name"]
    elif "data" in document:
        assert read_yaml(path, TrainingConfig).name == document["name"]
    else:
        check_gateway(path, document)
