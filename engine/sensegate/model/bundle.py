"""A bundle: one ONNX file with its manifest, checked at load and ready to run."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import msgspec

from sensegate.errors import BundleError
from sensegate.model.adapter import Hop, Tensor
from sensegate.model.graph import Graph
from sensegate.model.manifest import METADATA_KEY, Manifest, parse_manifest
from sensegate.model.trial import fit_adapter

__all__ = ["SHIPPED", "Bundle", "NoManifestError", "Tensor", "load_bundle", "shipped_models"]

SHIPPED = Path(__file__).parent / "shipped"


class NoManifestError(BundleError):
    """A plain ONNX file, where a bundle was expected."""


class Bundle:
    """A model that any number of streams share. It holds no stream's state."""

    def __init__(self, onnx: bytes, manifest: Manifest | None = None) -> None:
        """`manifest` is for a graph from elsewhere, which holds none."""
        digest = hashlib.sha256(onnx + (msgspec.json.encode(manifest) if manifest else b""))
        graph = Graph(onnx)
        manifest = manifest or _embedded_manifest(graph)
        self._adapter = adapter = fit_adapter(graph, manifest)
        if adapter.layout.steps != manifest.hop:
            manifest = msgspec.structs.replace(manifest, sliding=True)
        self.onnx, self.manifest, self.metadata = onnx, manifest, graph.metadata
        self.id = f"{manifest.name}@{digest.hexdigest()[:12]}"
        self.state_shapes = adapter.state_shapes  # of one stream's row in each state tensor
        self.input_layout = adapter.layout
        self.unbatched = adapter.unbatched  # why each device needs a call of its own, if it does
        assert adapter.output is not None
        self.one_answer_a_hop = adapter.output.answers == 1

    def zero_state(self, batch: int) -> list[Tensor]:
        return self._adapter.zero_state(batch)

    def run(self, x: Tensor, state: Sequence[Tensor]) -> Hop:
        """Advance a batch by one hop. `x` is [batch, hop, features]."""
        return self._adapter.run(x, state)


def load_bundle(model: str | Path) -> Bundle:
    """Load a shipped model by its name, or a bundle by its path."""
    shipped = shipped_models()
    path = SHIPPED / f"{model}.onnx" if model in shipped else Path(model)
    try:
        return Bundle(path.read_bytes())
    except OSError as error:
        raise BundleError(
            f"{model}: {error.strerror}; give a bundle's path or one of {', '.join(shipped)}"
        ) from error
    except BundleError as error:
        raise type(error)(f"{model}: {error}") from error


def shipped_models() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.onnx"))


def _embedded_manifest(graph: Graph) -> Manifest:
    if METADATA_KEY not in graph.metadata:
        raise NoManifestError(
            "the file has no sensegate manifest. `sensegate inspect` on it prints one to start "
            "from: save that as YAML, and give it as the model"
        )
    return parse_manifest(graph.metadata[METADATA_KEY])
