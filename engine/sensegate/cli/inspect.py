"""`sensegate inspect`: what a bundle says about itself."""

from math import prod
from pathlib import Path
from typing import Annotated

import msgspec
import typer
import yaml

from sensegate.cli.options import Model
from sensegate.core.detectors import configure
from sensegate.formats.model_file import load_model
from sensegate.model.bundle import NoManifestError
from sensegate.model.draft import draft_manifest


def command(
    model: Model,
    as_json: Annotated[bool, typer.Option("--json", help="JSON in place of YAML.")] = False,
) -> None:
    """Check a model and print its manifest. For a plain ONNX file, print one to start from."""
    try:
        bundle = load_model(model)
    except NoManifestError:
        draft = draft_manifest(Path(model))
        print(msgspec.json.encode(yaml.safe_load(draft)).decode() if as_json else draft)
        return
    kind, _, settings = configure(bundle.manifest, {})
    text = msgspec.json.encode(
        {
            "id": bundle.id,
            **msgspec.structs.asdict(bundle.manifest),
            "detector": {"kind": kind, **msgspec.structs.asdict(settings)},
            "state_bytes": 4 * sum(map(prod, bundle.state_shapes)),
            "calls": f"one a device: {bundle.unbatched}" if bundle.unbatched else "batched",
        }
    )
    if as_json:
        print(text.decode())
        return
    # YAML escapes control characters, so a stranger's bundle can't drive the terminal.
    print(yaml.safe_dump(msgspec.json.decode(text), sort_keys=False, allow_unicode=True), end="")
