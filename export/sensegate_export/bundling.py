"""An ONNX graph and a manifest, joined into one file. Needs no PyTorch."""

import math
from pathlib import Path
from typing import Any

import msgspec
import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

from sensegate.errors import BundleError
from sensegate.model.bundle import Bundle, load_bundle
from sensegate.model.manifest import METADATA_KEY, Manifest


def set_metadata(model: onnx.ModelProto, key: str, text: str) -> None:
    properties = {entry.key: entry.value for entry in model.metadata_props}
    onnx.helper.set_model_props(model, properties | {key: text})


def with_manifest(model: onnx.ModelProto, manifest: Manifest) -> bytes:
    set_metadata(model, METADATA_KEY, msgspec.json.encode(manifest).decode())
    return bytes(model.SerializeToString())


def write_bundle(path: Path, content: bytes) -> Bundle:
    """Write only what the engine will load, and never half a file."""
    bundle = Bundle(content)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    partial.write_bytes(content)
    partial.replace(path)
    return bundle


def update_manifest(path: Path, *, out: Path | None = None, **fields: Any) -> Bundle:
    """Replace fields of a bundle's manifest, such as `scores`, and leave its graph as it is."""
    if "scores" in fields:  # JSON has no NaN, which is what a score is when nothing measured it
        fields["scores"] = {k: v for k, v in fields["scores"].items() if math.isfinite(v)}
    manifest = msgspec.structs.replace(load_bundle(path).manifest, **fields)
    model = onnx.load_model_from_string(path.read_bytes())
    return write_bundle(out or path, with_manifest(model, manifest))


def bundle_foreign(graph: Path, manifest: Manifest, out: Path) -> Bundle:
    """Join an ONNX file from elsewhere, any weights kept beside it, and its manifest."""
    if out.exists() and out.samefile(graph):
        raise BundleError(f"the bundle would overwrite {graph}: give it another path")
    try:
        model = onnx.load(graph, format="protobuf")
    except (DecodeError, ValueError, onnx.checker.ValidationError) as error:
        raise BundleError(f"{graph} is not a usable ONNX file: {error}") from error
    return write_bundle(out, with_manifest(model, manifest))
