"""A model as a user names it: a shipped name, a bundle, or a manifest for another ONNX file."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from sensegate.errors import BundleError
from sensegate.formats.yaml_file import read_yaml
from sensegate.model.bundle import Bundle, load_bundle
from sensegate.model.draft import UNKNOWN, unfilled_keys
from sensegate.model.manifest import FORMAT, Feature, Manifest, migrate


class _ManifestFile(Manifest, frozen=True, kw_only=True):
    onnx: Path
    features: Annotated[tuple[str | Feature, ...], Meta(min_length=1)]  # type: ignore[assignment]

    def __post_init__(self) -> None:
        """The `Manifest` that is made from these fields checks them."""


def is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def read_manifest(path: Path) -> tuple[Manifest, Path]:
    """The manifest in a YAML file, and the ONNX file that it describes."""
    if unfilled := unfilled_keys(read_yaml(path, dict[str, Any])):
        raise BundleError(f"{path}: replace {UNKNOWN} in {', '.join(unfilled)}")
    fields = msgspec.structs.asdict(read_yaml(path, _ManifestFile))
    if fields["format"] > FORMAT:
        raise BundleError(f"{path}: format {fields['format']} needs a newer sensegate")
    graph = fields.pop("onnx")
    fields["features"] = tuple(
        Feature(each) if isinstance(each, str) else each for each in fields["features"]
    )
    try:
        return migrate(Manifest(**fields)), graph
    except ValueError as error:
        raise BundleError(f"{path}: {error}") from error


def load_model(model: str | Path) -> Bundle:
    if not is_yaml(Path(model)):
        return load_bundle(model)
    manifest, graph = read_manifest(Path(model))
    try:
        return Bundle(graph.read_bytes(), manifest)
    except BundleError as error:
        raise BundleError(f"{model}: {error}") from error
