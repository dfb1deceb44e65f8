"""A YAML manifest to start from, for a plain ONNX file. What the graph can't tell is marked."""

import json
import re
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import onnxruntime as ort

from sensegate.errors import BundleError
from sensegate.model.graph import FLOAT_TYPES, Graph, sizes

UNKNOWN = "FILL_IN"

_MAX_LISTED = 32  # placeholders in a list; a longer one is described in its comment
_ANSWER_NAME = re.compile(r"(?i)prob|logit|score|pred|class")
_STATE_NAME = re.compile(r"(?i)state|hidden|cell|cache|memory|(\b|_)[hc](\b|[_\d])")


def draft_manifest(path: Path) -> str:
    graph = Graph(path.read_bytes())
    floats = [node for node in graph.inputs.values() if node.type in FLOAT_TYPES]
    if not floats:
        raise BundleError(f"{path}: no input takes floats, so none can take samples")
    samples = min(floats, key=lambda node: (not node.shape, bool(_STATE_NAME.search(node.name))))
    pairs = _pair_state(graph, [node for node in floats if node is not samples and node.shape])
    spare = [node for name, node in graph.outputs.items() if name not in pairs.values()]
    numeric = [node for node in spare if re.search("float|double", node.type)] or spare
    answers = max(numeric, key=lambda node: bool(_ANSWER_NAME.search(node.name)))
    constants = [
        node for name, node in graph.inputs.items() if node is not samples and name not in pairs
    ]
    lines = [
        f"# Save this beside the ONNX file. Replace each {UNKNOWN}, and check each guess.",
        _line("onnx", _quoted(path.name)),
        _line("name", _quoted(re.sub(r"[^\w.-]", "_", path.stem)[:64])),
        _line("rate_hz", UNKNOWN, "samples a second that the model was trained on"),
        *_input_lines(samples, stateful=bool(pairs)),
        *_output_lines(answers, guessed=len(numeric) > 1),
        *_state_lines(graph, pairs),
        *(["constants:"] if constants else []),
        *(_line(f"  {_quoted(node.name)}", UNKNOWN, _described(node)) for node in constants),
        *(f"# Not read: {_quoted(n.name)}, {_described(n)}" for n in spare if n is not answers),
    ]
    return "\n".join(lines)


def unfilled_keys(document: Mapping[str, Any]) -> list[str]:
    """The keys of a draft that still hold a placeholder."""
    return [key for key, value in document.items() if repr(UNKNOWN) in repr(value)]


def _pair_state(graph: Graph, inputs: list[ort.NodeArg]) -> dict[str, str]:
    """For each input, an output of the same type and shape: the one with the most similar name."""
    options = [
        (SequenceMatcher(None, before.name, after.name).ratio(), before.name, after.name)
        for before in inputs
        for after in graph.outputs.values()
        if before.type == after.type and _same_shape(before, after)
    ]
    pairs: dict[str, str] = {}
    for _, before, after in sorted(options, key=lambda option: -option[0]):
        leaves_an_answer = len(pairs) + 1 < len(graph.outputs)
        if before not in pairs and after not in pairs.values() and leaves_an_answer:
            pairs[before] = after
    return {node.name: pairs[node.name] for node in inputs if node.name in pairs}


def _same_shape(before: ort.NodeArg, after: ort.NodeArg) -> bool:
    if len(before.shape) != len(after.shape):
        return not after.shape
    both = zip(sizes(before), sizes(after), strict=True)
    return all(one == other for one, other in both if one and other)


def _input_lines(node: ort.NodeArg, *, stateful: bool) -> Iterator[str]:
    yield _line("input", _quoted(node.name), _described(node))
    axes = sizes(node)[1:]
    if len(axes) > 2:
        axes = [size for size in axes if size != 1]
    steps = features = None
    if len(axes) == 2:
        # A sensor has fewer channels than a window has steps, and it is the steps that may vary.
        first, second = axes
        channels_first = first is not None and (second is None or 1 < first < second)
        features, steps = axes if channels_first else reversed(axes)
        layout = "channels_first" if channels_first else "channels_last"
        yield _line("layout", layout, "a guess: channels_last, channels_first or steps_first")
    elif axes == [None]:
        features = 1
    elif len(axes) == 1:
        yield _line(
            "layout", UNKNOWN, "channels_last (x y z x y z) or channels_first (x x y y z z)"
        )
    yield _line(
        "features", _placeholders(features), "channels in order, as in [x, y, z] or [audio]"
    )
    product = f"; times the features, {axes[0]}" if len(axes) == 1 and axes[0] else ""
    yield _line("window", steps or UNKNOWN, f"steps that one call takes{product}")
    if stateful and steps:
        yield _line("hop", steps, "a guess: new steps in each call; fewer if calls overlap")
    else:
        yield _line("hop", UNKNOWN, "new steps in each call, up to `window`")


def _output_lines(node: ort.NodeArg, *, guessed: bool) -> Iterator[str]:
    shape = sizes(node)
    width = shape[-1] if len(shape) > 1 else 1 if shape else None
    yield _line("output", _quoted(node.name), "a guess: " * guessed + _described(node))
    yield _line("outputs", _placeholders(width), "a name for each class or value, in order")
    yield _line("task", UNKNOWN, "binary, multiclass or regression")
    yield _line("logits", "false", "a guess: true if a classifier lacks its sigmoid or softmax")
    if width and width > _MAX_LISTED:
        yield f"# `outputs` needs {width} names."


def _state_lines(graph: Graph, pairs: Mapping[str, str]) -> Iterator[str]:
    if pairs:
        yield _line("state", "", "a guess, from names and shapes")
    for before, after in pairs.items():
        shape = graph.state_sizes(before, after)
        fields = f"input: {_quoted(before)}, output: {_quoted(after)}"
        if shape.count(None) > 1:
            fields += f", batch_axis: {UNKNOWN}, shape: {_placeholders(len(shape) - 1)}"
        elif None in shape:
            fields += f", batch_axis: {shape.index(None)}"
        yield f"  - {{{fields}}}  # {_described(graph.inputs[before])}"


def _line(key: str, value: object, comment: str = "") -> str:
    setting = f"{key}: {value}".rstrip()
    return f"{setting:<28}  # {comment}" if comment else setting


def _placeholders(count: int | None) -> str:
    return f"[{', '.join([UNKNOWN] * (count if count and count <= _MAX_LISTED else 1))}]"


def _described(node: ort.NodeArg) -> str:
    shape = ", ".join(str(size or "?") for size in sizes(node))
    return f"{node.type} [{shape}]".removesuffix(" []")


def _quoted(name: str) -> str:
    """In ASCII with escapes, so that a name in a stranger's file can't drive the terminal."""
    return json.dumps(name)
