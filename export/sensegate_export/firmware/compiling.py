"""The graph as C: emx-onnx-cgen writes it, and this file fits it to a small memory."""

import re
from itertools import accumulate
from math import prod
from typing import NamedTuple

from emx_onnx_cgen.compiler import Compiler, CompilerOptions
from onnx import NodeProto

from sensegate.errors import SensegateError
from sensegate_export.firmware.graph import DeviceGraph, graphs_within

_ENTRY = re.compile(r"^_Bool graph_load\(.*?^void graph\((.*?)\) \{\n(.*?)^\}\n", re.M | re.S)
_TEMPORARY = re.compile(r"(\w+) (\w+)((?:\[\d+\])+);")
_CALL = re.compile(r"(\w+)\((.*)\);")
_NOT_PLAIN_C = re.compile(r"\b(malloc|calloc|_Float16|__bf16|_BitInt|fopen)\b")
# The innermost loop of a product of matrices, or of a convolution: one of 10 turns or more.
_PRODUCT_LOOP = re.compile(
    r"^ *(?=for \(.*< \d{2,};.*\{\n(?:[^{}]*?\+= [^{};]* \* [^{}]*)\})", re.M
)
_PREAMBLE = """\
/* Fused and unrolled products take a third fewer instructions, whatever a build's own flags. */
#if defined(__GNUC__) && __GNUC__ >= 8 && !defined(__clang__)
#pragma GCC optimize("O2", "fp-contract=fast")
#define UNROLLED _Pragma("GCC unroll 8")
#else
#define UNROLLED
#endif

#include "sensegate_model.h"
"""


class Call(NamedTuple):
    """One node of the graph."""

    function: str
    arguments: list[str]


class CompiledGraph(NamedTuple):
    definitions: str  # the weights, and a function for each node
    calls: list[Call]
    places: dict[str, str]  # for each tensor but the weights, a C expression for its address
    scratch: dict[str, int]  # for each C type, how many values the temporaries need at once

    def source(self) -> str:
        lines = [
            f"    {function}({', '.join(self.places.get(name, name) for name in arguments)});\n"
            for function, arguments in self.calls
        ]
        return (
            f"{_PREAMBLE}\n{self.definitions}\n"
            f"void sensegate_model_run_graph(sensegate_model *model) {{\n{''.join(lines)}}}\n"
        )


def compile_graph(graph: DeviceGraph) -> CompiledGraph:
    source = _generate(graph)
    entry = _ENTRY.search(source)
    assert entry, "emx-onnx-cgen's output has changed its form"
    temporaries, calls = {}, []
    for line in filter(None, map(str.strip, entry[2].splitlines())):
        if declared := _TEMPORARY.fullmatch(line):
            size = prod(map(int, re.findall(r"\d+", declared[3])))
            temporaries[declared[2]] = (declared[1], size)
        elif call := _CALL.fullmatch(line):
            calls.append(Call(call[1], call[2].split(", ")))
        else:
            raise _no_fixed_size(graph)
    if entry[1].count(",") + 1 != 2 + 2 * len(graph.state_sizes):  # a size is a parameter too
        raise _no_fixed_size(graph)

    places, scratch = _share_memory(temporaries, calls)
    places |= {"x": "model->window", "y": "model->hop.y"}
    for index, offset in enumerate([0, *accumulate(graph.state_sizes)][:-1]):
        places[f"state{index}"] = f"model->state + {offset}"
        places[f"next{index}"] = f"model->next_state + {offset}"
    places = {name: f"(void *)({address})" for name, address in places.items()}
    # Static, so that two models can be linked into one program.
    definitions = re.sub(r"^extern const .*\n", "", source[: entry.start()], flags=re.M)
    definitions = re.sub(r"^const ", "static const ", definitions, flags=re.M)
    definitions = _PRODUCT_LOOP.sub(r"\g<0>UNROLLED ", definitions)
    return CompiledGraph(definitions, calls, places, scratch)


def _generate(graph: DeviceGraph) -> str:
    nodes = [node for each in graphs_within(graph.model.graph) for node in each.node]
    for node in nodes:  # the compiler quotes attributes in comments
        if any(b"*/" in text for each in node.attribute for text in (each.s, *each.strings)):
            raise SensegateError(f"an attribute of the operator {node.op_type} holds */")
    options = CompilerOptions(
        model_name="graph",
        large_temp_threshold_bytes=0,
        large_weight_threshold=0,
        debug_lowering_failures=True,
    )
    try:
        source: str = Compiler(options).compile(graph.model)
    except Exception as error:  # it has no one base for what it can't compile
        raise _refusal(nodes, str(error)) from error
    code = re.sub(r"/\*.*?\*/", "", source, flags=re.S)
    if found := _NOT_PLAIN_C.search(code):
        users = {part.split()[0] for part in source.split("OpType: ")[1:] if found[1] in part}
        raise SensegateError(
            f"the operators {', '.join(sorted(users))} need {found[1]}, and the output must be "
            "plain C99 with no heap: export the model in float32, with fixed shapes"
        )
    return source


def _refusal(nodes: list[NodeProto], message: str) -> SensegateError:
    """The compiler's message names an operator, or else a tensor that one makes."""
    words = set(re.findall(r"\w+", message))
    named = {node.op_type for node in nodes if node.op_type in words}
    named = named or {node.op_type for node in nodes if words.intersection(node.output)}
    what = f"the operator {' or '.join(sorted(named))}" if named else "this graph"
    reason = re.split(r"Hint:|\(while lowering|\n", message)[0].strip()
    return SensegateError(f"emx-onnx-cgen can't compile {what} to C: {reason}")


def _no_fixed_size(graph: DeviceGraph) -> SensegateError:
    operators = ", ".join(sorted({node.op_type for node in graph.model.graph.node}))
    return SensegateError(
        f"a tensor's size depends on the samples, so it needs a heap. The operators: {operators}"
    )


def _share_memory(
    temporaries: dict[str, tuple[str, int]], calls: list[Call]
) -> tuple[dict[str, str], dict[str, int]]:
    """Give temporaries that are never alive together the same memory, the largest first.

    Each C type has an array of its own, since C forbids reading one type as another.
    """
    uses: dict[str, list[int]] = {name: [] for name in temporaries}
    for index, call in enumerate(calls):
        for name in uses.keys() & call.arguments:
            uses[name].append(index)
    offsets: dict[str, int] = {}
    scratch: dict[str, int] = {}
    for name in sorted(filter(uses.get, uses), key=lambda name: -temporaries[name][1]):
        (kind, size), first, last = temporaries[name], uses[name][0], uses[name][-1]
        taken = sorted(
            (offset, offset + temporaries[other][1])
            for other, offset in offsets.items()
            if temporaries[other][0] == kind and uses[other][0] <= last and first <= uses[other][-1]
        )
        offset = 0
        for start, end in taken:
            if offset + size > start:
                offset = max(offset, end)
        offsets[name], scratch[kind] = offset, max(scratch.get(kind, 1), offset + size)
    places = {name: f"model->scratch_{temporaries[name][0]} + {at}" for name, at in offsets.items()}
    return places, scratch
