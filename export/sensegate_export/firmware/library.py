"""The files that `sensegate firmware` writes: C sources, library metadata and an example.

The sources are in `c/`, written for a model named `model`. Its own name replaces that word.
"""

import json
import math
import re
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from sensegate.core.channels import AXES, CHANNELS, limits
from sensegate.core.filtering import HOLE_S
from sensegate.model.bundle import Bundle
from sensegate.model.manifest import Feature, Manifest
from sensegate_export.firmware.compiling import CompiledGraph, compile_graph
from sensegate_export.firmware.graph import DeviceGraph, device_graph
from sensegate_export.firmware.weights import weight_bytes, with_int16_weights

Weights = Literal["auto", "float32", "int16"]

HERE = Path(__file__).parent
INT16_ABOVE_BYTES = 128 * 1024  # of float32 weights, for `auto`

# The sender's settings. docs/firmware.md says how they were chosen.
_SCORE_BAR = 0.2
_BLOW_G = 8.0
_LEAD_IN_S = 15.0  # a doubtful fall scores up to 10 s late, and the model reads 5 s before it
_BLOW_TAIL_S = 12.0
_SCORE_TAIL_S = 4.0  # for the gateway to decide, and to ask for more
_OUTBOX_S = 45.0
_BLOCK_S = 0.8


class Library(NamedTuple):
    name: str  # starts each file's and each symbol's name
    files: dict[str, str]  # by their paths in the output folder
    has_sender: bool
    int16: bool
    weight_bytes: int

    def named(self, template: str) -> str:
        return _named(template, self.name)

    def write(self, folder: Path) -> None:
        """An example that is already there stays, since its user may have edited it."""
        for name, text in self.files.items():
            path = folder / name
            if not (name.startswith("examples/") and path.exists()):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, encoding="utf-8")


def make_library(bundle: Bundle, weights: Weights = "auto") -> Library:
    manifest, graph = bundle.manifest, device_graph(bundle)
    compiled = compile_graph(graph)
    large = weight_bytes(compiled) > INT16_ABOVE_BYTES
    int16 = weights == "int16" or (weights == "auto" and large)
    if int16:
        compiled = with_int16_weights(compiled)
    name = "sensegate_" + re.sub(r"[^a-z0-9]", "_", manifest.name.lower())
    has_sender = (manifest.task, manifest.resampling, manifest.channels) == (
        "binary",
        "filter",
        AXES,
    )
    sources = {
        ".h": _read("c/model.h"),
        ".c": _read("c/model.c"),
        "_config.h": _config(bundle, graph, compiled, has_sender),
        "_resampling.c": _read(f"c/{manifest.resampling}.c"),
        "_graph.c": compiled.source(),
    }
    if has_sender:
        sources |= {f"_{each}": _read(f"c/{each}") for each in ("sender.h", "sender.c", "prompt.c")}
    files = {f"src/{name}{suffix}": text for suffix, text in sources.items()}
    if has_sender:
        files |= {
            f"examples/m5stickc/{each}": _read(f"example/{each}")
            for each in ("m5stickc.ino", "platformio.ini")
        }
    files = {path: _named(text, name) for path, text in files.items()}
    files |= _metadata(bundle, name, has_sender)
    return Library(name, files, has_sender, int16, weight_bytes(compiled))


def _read(template: str) -> str:
    return (HERE / template).read_text(encoding="utf-8")


def _named(template: str, name: str) -> str:
    return template.replace("sensegate_model", name).replace("SENSEGATE_MODEL", name.upper())


def _config(bundle: Bundle, graph: DeviceGraph, compiled: CompiledGraph, has_sender: bool) -> str:
    manifest = bundle.manifest
    lowest, highest = zip(*map(limits, manifest.features), strict=True)
    waveform = manifest.resampling == "filter"
    scratch = (f"{kind} scratch_{kind}[{size}];" for kind, size in sorted(compiled.scratch.items()))
    defines: dict[str, object] = {
        "ID": json.dumps(bundle.id),
        "FEATURES": len(manifest.features),
        "OUTPUTS": len(manifest.outputs),
        "RATE_HZ": float(manifest.rate_hz),
        "HOP": manifest.hop,
        "LOOKAHEAD": manifest.lookahead,
        "ANSWERS": graph.answers,
        "STEPS": graph.steps,
        "WARM_UP_HOPS": manifest.warm_up_steps // manifest.hop,
        "STATE": max(sum(graph.state_sizes), 1),
        "SCRATCH": " ".join(scratch),
        "LOWEST": _floats(lowest),
        "HIGHEST": _floats(highest),
        "MAX_GAP_US": _microseconds(manifest.gap_s + 1e-4),
        "WAVEFORM": int(waveform),
        **(_filter_defines(manifest) if waveform else _hold_defines(manifest)),
        **(_sender_defines(manifest) if has_sender else {}),
    }
    features = (f"{each.name} {_unit(each)}" for each in manifest.features)
    about = [
        f"Written by `sensegate firmware` from the bundle {bundle.id}. Not a medical device.",
        "",
        *(f"sample[{index}]: {text}" for index, text in enumerate(features)),
        *(f"scores[{index}]: {text}" for index, text in enumerate(manifest.outputs)),
        *(["", "The model's data:", *manifest.credit] if manifest.credit else []),
    ]
    return "\n".join(
        [
            "/*",
            *(f" * {_comment(line)}".rstrip() for line in about),
            " */",
            "#ifndef SENSEGATE_MODEL_CONFIG_H",
            "#define SENSEGATE_MODEL_CONFIG_H",
            "\n#include <stdbool.h>\n#include <stdint.h>\n",
            *(f"#define SENSEGATE_MODEL_{key} {value}" for key, value in defines.items()),
            "",
            _read(f"c/{manifest.resampling}_state.h"),
            "#endif\n",
        ]
    )


def _filter_defines(manifest: Manifest) -> dict[str, object]:
    offsets = (np.arange(16) + 0.5) / 4 - 2  # of each cell's middle, in steps
    lanczos = np.sinc(offsets) * np.sinc(offsets / 2)
    return {
        "LOW_PASS": _floats(4 * lanczos / lanczos.sum()),
        "MARKS_HOLES": int(all(each.optional for each in manifest.features)),
        "HOLE_STEPS": f"{HOLE_S * manifest.rate_hz}f",
    }


def _hold_defines(manifest: Manifest) -> dict[str, object]:
    optional = ", ".join(str(each.optional).lower() for each in manifest.features)
    hold_s = (manifest.hold_s or manifest.gap_s) + 1e-3 / manifest.rate_hz
    return {"OPTIONAL": f"{{{optional}}}", "HOLD_US": _microseconds(hold_s)}


def _sender_defines(manifest: Manifest) -> dict[str, object]:
    # Whole hops, so that the gateway's hops over a burst are the same as the device's.
    block = math.ceil(_BLOCK_S * manifest.rate_hz / manifest.hop) * manifest.hop
    block_s, lookahead_s = block / manifest.rate_hz, manifest.lookahead / manifest.rate_hz
    lead_in_s = max(_LEAD_IN_S, manifest.window / manifest.rate_hz + lookahead_s)
    tail_s = max(_BLOW_TAIL_S, lookahead_s + _SCORE_TAIL_S)
    return {
        "SCORE_BAR": f"{_score_bar(manifest):.4f}f",
        "BLOW_G": f"{_BLOW_G}f",
        "BLOCK": block,
        "BLOW_TAIL_US": _microseconds(tail_s),
        "SCORE_TAIL_US": _microseconds(_SCORE_TAIL_S),
        "LEAD_IN_BLOCKS": math.ceil(lead_in_s / block_s) + 1,
        "OUTBOX_BLOCKS": math.ceil(max(_OUTBOX_S, lead_in_s + tail_s) / block_s) + 3,
    }


def _score_bar(manifest: Manifest) -> float:
    """Well under any threshold that the bundle offers its gateway, at any placement."""
    detector = manifest.detector
    offered = (
        *detector.get("thresholds", {}).values(),
        *(detector.get("body_thresholds") or {}).values(),
        *map(detector.get, ("threshold", "on_above")),
    )
    return min([_SCORE_BAR, *(2 / 3 * float(each) for each in offered if each)])


def _metadata(bundle: Bundle, name: str, has_sender: bool) -> dict[str, str]:
    """What the Arduino IDE and PlatformIO need to take the folder for a library."""
    release, sentence = version("sensegate"), f"The sensegate model {bundle.id} as C99."
    header = f"{name}_sender.h" if has_sender else f"{name}.h"
    arduino = {
        "name": name,
        "version": release,
        "author": "sensegate",
        "maintainer": "sensegate",
        "sentence": sentence,
        "paragraph": "Push samples, and read scores. It uses no heap.",
        "category": "Data Processing",
        "url": "",
        "architectures": "*",
        "includes": header,
    }
    platformio = {
        "name": name,
        "version": release,
        "description": sentence,
        "frameworks": "*",
        "platforms": "*",
        "headers": header,
    }
    return {
        "library.properties": "".join(f"{key}={value}\n" for key, value in arduino.items()),
        "library.json": json.dumps(platformio, indent=2) + "\n",
    }


def _floats(values: Iterable[float]) -> str:
    largest = float(np.finfo(np.float32).max) / 2
    return "{" + ", ".join(f"{min(max(v, -largest), largest):.9e}f" for v in values) + "}"


def _microseconds(seconds: float) -> str:
    return f"INT64_C({round(seconds * 1e6)})"


def _comment(text: str) -> str:
    """A manifest's text, made unable to end the comment that holds it."""
    return re.sub(r"[*\\?\x00-\x1f]", " ", text)


def _unit(feature: Feature) -> str:
    unit = CHANNELS[feature.name].unit if feature.name in CHANNELS else feature.unit
    return f"in {unit}" if unit else ""
