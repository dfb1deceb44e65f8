"""Store a compiled graph's large weights as int16, which halves their flash.

Dequantising in the graph would need each matrix in RAM, so each read of a weight is scaled instead.
A scale is a power of two, which a Cortex-M4 folds into its conversion from an integer.
"""

import math
import re

import numpy as np

from sensegate_export.firmware.compiling import CompiledGraph

_TYPE_BYTES = {"bool": 1, "int8_t": 1, "uint8_t": 1, "int16_t": 2, "int64_t": 8, "double": 8}
_MIN_VALUES = 256
_MAX_ROUNDING = 1e-3  # of a matrix's typical weight; one with a few huge values stays in float32
_WEIGHT = re.compile(
    r"^static const EMX_UNUSED float (\w+)((?:\[\d+\])+) = (\{.*?^\});", re.M | re.S
)
_NUMBER = re.compile(r"-?0x[0-9a-f.]+p[-+]\d+f")
_INDEX = r"\[(?:[^\[\]]|\[[^\[\]]*\])*\]"


def weight_bytes(graph: CompiledGraph) -> int:
    """Of those that the graph's nodes are given."""
    used = {name for call in graph.calls for name in call.arguments}
    arrays = re.findall(r"^static const.* (\w+) (\w+)((?:\[\d+\])+) =", graph.definitions, re.M)
    return sum(
        _TYPE_BYTES.get(kind, 4) * _size(shape) for kind, name, shape in arrays if name in used
    )


def with_int16_weights(graph: CompiledGraph) -> CompiledGraph:
    text = graph.definitions
    for found in _WEIGHT.finditer(graph.definitions):
        name, shape, literal = found.groups()
        values = np.array([float.fromhex(each[:-1]) for each in _NUMBER.findall(literal)])
        if len(values) < _MIN_VALUES or len(values) != _size(shape) or not values.any():
            continue
        scale = 2.0 ** math.ceil(math.log2(np.abs(values).max() / 32767))
        if scale / 2 > _MAX_ROUNDING * np.median(np.abs(values[values != 0])):
            continue
        if (edited := _scale_reads(text, graph, name, scale)) is not None:
            literal = _NUMBER.sub("%d", literal) % tuple(np.round(values / scale))
            text = edited.replace(found[0], f"static const int16_t {name}{shape} = {literal};")
    return graph._replace(definitions=text)


def _size(shape: str) -> int:
    return math.prod(map(int, re.findall(r"\d+", shape)))


def _scale_reads(text: str, graph: CompiledGraph, weight: str, scale: float) -> str | None:
    """None if a node does anything with the weight but read its values one by one."""
    for function, arguments in graph.calls:
        if weight not in arguments:
            continue
        pattern = rf"^EMX_NODE_FN void {function}\((.*?)\) \{{\n(.*?)^\}}"
        node = re.search(pattern, text, re.M | re.S)
        if node is None or arguments.count(weight) > 1:
            return None
        parameters, body, place = node[1].split(", "), node[2], arguments.index(weight)
        declared = re.fullmatch(r"const float (\w+)((?:\[\d+\])+)", parameters[place])
        if declared is None:
            return None
        name, rank = declared[1], declared[2].count("[")
        mentions = len(re.findall(rf"\b{name}\b", body))
        read = rf"(?<!&)\b{name}(?:{_INDEX}){{{rank}}}"
        body, reads = re.subn(read, rf"((float)\g<0> * {scale.hex()}f)", body)
        if reads != mentions:
            return None
        parameters[place] = f"const int16_t {name}{declared[2]}"
        edited = f"EMX_NODE_FN void {function}({', '.join(parameters)}) {{\n{body}}}"
        text = text.replace(node[0], edited)
    return text
