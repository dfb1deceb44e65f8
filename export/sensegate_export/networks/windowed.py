"""The four networks of Katrompas and Metsis, laid out and initialised as their Keras models are.

A stateless branch reads each window from a zero state. With a hop shorter than the window, it
reads the latest `window` steps again at every hop, and answers for the newest of them.
"""

import torch
from torch import Tensor, nn

from sensegate_export.networks.base import Network, Stateful
from sensegate_export.networks.front import FrontEnd


class SelfAttention(nn.Module):
    """Keras's multiplicative `SeqSelfAttention`: softmax(sigmoid(H W Hᵀ + b)) H."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_normal_(torch.empty(width, width)))
        self.bias = nn.Parameter(torch.zeros(1))

    def forward(self, h: Tensor) -> tuple[Tensor, Tensor]:
        """`h [batch, steps, width]` to the same shape, and weights [batch, steps, steps]."""
        weights = (h @ self.weight @ h.transpose(1, 2) + self.bias).sigmoid().softmax(dim=-1)
        return weights @ h, weights


class _Stateful(Stateful):
    """An LSTM that keeps its state, and a dense layer on each step."""

    def __init__(self, inputs: int, hidden: int, dense: int) -> None:
        super().__init__()
        self.lstm, self.dense = keras_lstm(inputs, hidden), keras_dense(hidden, dense)
        self.state_shapes = {"h": (hidden,), "c": (hidden,)}

    def forward(self, z: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, ...]:
        hidden, (h, c) = self.lstm(z, (h[None], c[None]))
        return self.dense(hidden).relu(), h.squeeze(0), c.squeeze(0)


class _Stateless(Stateful):
    """An LSTM that starts anew in each window, then self-attention or a dense layer."""

    def __init__(self, inputs: int, hidden: int, top: nn.Module, window: int) -> None:
        super().__init__()
        self.lstm, self.top, self.window = keras_lstm(inputs, hidden), top, window
        self.state_shapes = {"recent": (window - 1, inputs)}

    def forward(self, z: Tensor, recent: Tensor) -> tuple[Tensor, Tensor | None, Tensor]:
        steps = z.shape[1]
        count = -(-steps // self.window)  # windows, the last of which ends with `z`
        span = count * self.window
        joined = torch.cat((recent, z), dim=1)
        hidden, _ = self.lstm(joined[:, -span:].reshape(-1, self.window, z.shape[2]))
        if isinstance(self.top, SelfAttention):
            out, weights = self.top(hidden)
            last = weights[count - 1 :: count, -1]
        else:
            out, last = self.top(hidden).relu(), None
        if count > 1:  # a needless Reshape would hide the attention from the quantiser
            out = out.reshape(-1, span, out.shape[2])
        return out[:, -steps:], last, joined[:, steps:]


class Windowed(Network):
    """With both `stateful` and `attention`, two LSTMs run side by side, as in their Figure 3."""

    def __init__(
        self,
        front: FrontEnd,
        outputs: int,
        *,
        stateful: bool,
        attention: bool,
        window: int,
        hidden: int = 256,
        lookahead: int = 0,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.window, self.lookahead, self.optional = window, lookahead, front.optional
        self.front = front
        dense, width = hidden // 2, 0
        self.stateless: _Stateless | None = None
        self.stateful: _Stateful | None = None
        if attention or not stateful:
            top = SelfAttention(hidden) if attention else keras_dense(hidden, dense)
            self.stateless = _Stateless(front.width, hidden, top, window)
            width += hidden if attention else dense
        if stateful:
            self.stateful = _Stateful(front.width, hidden, dense)
            width += dense
        self.head = nn.Sequential(
            nn.Dropout(dropout), keras_dense(width, dense), nn.ReLU(), keras_dense(dense, outputs)
        )
        parts = [part for part in (front, self.stateless, self.stateful) if part]
        self.state_shapes = {k: shape for part in parts for k, shape in part.state_shapes.items()}

    def forward(self, x: Tensor, *state: Tensor) -> tuple[Tensor | None, ...]:
        own = len(self.front.state_shapes)
        z, *next_state = self.front(x, *state[:own])
        branches, weights = [], None
        if self.stateless:
            out, weights, recent = self.stateless(z, state[own])
            branches.append(out)
            next_state.append(recent)
        if self.stateful:
            out, *memory = self.stateful(z, *state[-2:])
            branches.append(out)
            next_state += memory
        return self.head(torch.cat(branches, dim=-1)), weights, *next_state


def keras_lstm(inputs: int, hidden: int) -> nn.LSTM:
    """One bias, where PyTorch has two; Glorot and orthogonal weights; a forget bias of 1."""
    lstm = nn.LSTM(inputs, hidden, batch_first=True)
    nn.init.xavier_uniform_(lstm.get_parameter("weight_ih_l0"))
    nn.init.orthogonal_(lstm.get_parameter("weight_hh_l0"))
    nn.init.zeros_(lstm.get_parameter("bias_hh_l0")).requires_grad_(False)
    nn.init.ones_(nn.init.zeros_(lstm.get_parameter("bias_ih_l0"))[hidden : 2 * hidden])
    return lstm


def keras_dense(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.xavier_uniform_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer
