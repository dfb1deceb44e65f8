"""Makes an export faster, and removes the nodes that would slow each model call."""

import onnx_ir
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from onnxscript import optimizer
from torch import Tensor, nn

_FOLD_LIMIT = 1 << 20  # values in a constant that is worked out now, not at each load


class _OnnxLSTM(nn.Module):
    """Stands in for a plain `nn.LSTM` as one ONNX node. It can be traced, but not run.

    PyTorch's own translation traces every step, and wraps the node in a dozen others.
    """

    def __init__(self, lstm: nn.LSTM) -> None:
        super().__init__()
        self.hidden_size, self.batch_first = lstm.hidden_size, lstm.batch_first
        w, r, w_bias, r_bias = (_onnx_gates(weights.detach()) for weights in lstm.parameters())
        self.w, self.r = nn.Buffer(w[None]), nn.Buffer(r[None])
        self.b = nn.Buffer(torch.cat((w_bias, r_bias))[None])

    def forward(
        self, x: Tensor, hx: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        x = x.transpose(0, 1) if self.batch_first else x
        state_shape = (1, x.shape[1], self.hidden_size)
        y, h, c = torch.onnx.ops.symbolic_multi_out(
            "LSTM",
            (x, self.w, self.r, self.b, *((None, *hx) if hx else ())),
            {"hidden_size": self.hidden_size},
            dtypes=[x.dtype] * 3,
            shapes=[(x.shape[0], *state_shape), state_shape, state_shape],
        )
        y = y.squeeze(1)
        return y.transpose(0, 1) if self.batch_first else y, (h, c)


def replace_lstms(module: nn.Module) -> None:
    """In place. LSTMs with more layers, directions or projections are left to PyTorch."""
    for name, child in module.named_children():
        if type(child) is nn.LSTM and child.bias and len(list(child.parameters())) == 4:
            module.add_module(name, _OnnxLSTM(child))
        else:
            replace_lstms(child)


def simplify(model: onnx_ir.Model) -> None:
    optimizer.optimize_ir(model, input_size_limit=_FOLD_LIMIT, output_size_limit=_FOLD_LIMIT)
    # The nodes' notes hold stack traces, with this machine's paths.
    ClearMetadataAndDocStringPass()(model)


def _onnx_gates(weights: Tensor) -> Tensor:
    input_gate, forget, cell, output = weights.chunk(4)
    return torch.cat((input_gate, output, forget, cell))
