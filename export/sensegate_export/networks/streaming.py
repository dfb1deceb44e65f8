"""One stateful LSTM, and causal attention over its latest steps. Each step is computed once."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sensegate_export.networks.base import Network
from sensegate_export.networks.front import FrontEnd

_BLOCK = 32  # steps that attend together when a chunk is long
_FILLED = 30.0  # a filled slot's lead in score over an empty one, a factor of 1e13 in weight


class CachedAttention(nn.Module):
    """Each step weighs the `window` steps that end with it, by content and by age.

    One narrow projection of a step serves as key and value, and is all that is cached. Its last
    channel is a constant 1, so an empty slot, which is all zeros, is masked by the same product
    that scores the rest.
    """

    def __init__(self, inputs: int, width: int, window: int) -> None:
        super().__init__()
        self.window = window
        self.query = nn.Linear(inputs, width - 1)
        self.memory = nn.Linear(inputs, width - 1)
        self.by_age = nn.Parameter(torch.zeros(window))  # oldest first

    def forward(self, h: Tensor, cache: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """`h [batch, steps, inputs]`, `cache [batch, window - 1, width]` to the context
        [batch, steps, width], the last step's weights [batch, window] and the next cache."""
        steps = h.shape[1]
        query = _with_constant(self.query, h, _FILLED)
        memory = torch.cat((cache, _with_constant(self.memory, h, 1.0)), dim=1)
        if steps <= max(self.window, _BLOCK):
            context, weights = self._attend(query, memory)
            last = weights[:, -1, steps - 1 :]
        else:
            context = self._attend_in_blocks(query, memory)
            last = self._attend(query[:, -1:], memory[:, steps - 1 :])[1][:, 0]
        return context, last, memory[:, steps:]

    def _attend(self, query: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        steps, span = query.shape[-2], memory.shape[-2]
        # Rows one longer than the span, read at the span's length, shift right one by one.
        rows = functional.pad(self.by_age, (0, steps), value=-1e9).repeat(steps)
        band = rows[: steps * span].view(steps, span)
        weights = (query @ memory.transpose(-1, -2) + band).softmax(dim=-1)
        return weights @ memory, weights

    def _attend_in_blocks(self, query: Tensor, memory: Tensor) -> Tensor:
        """The same context, in memory that grows with the steps and not with their square."""
        steps = query.shape[1]
        spare = (0, 0, 0, -steps % _BLOCK)
        queries = torch.unflatten(functional.pad(query, spare), 1, (-1, _BLOCK))
        spans = functional.pad(memory, spare).unfold(1, _BLOCK + self.window - 1, _BLOCK)
        context, _ = self._attend(queries, spans.transpose(-1, -2))
        return context.flatten(1, 2)[:, :steps]


class Streaming(Network):
    """`head` maps [batch, steps, hidden + attention_width] to `y`, and may be replaced."""

    def __init__(
        self,
        front: FrontEnd,
        outputs: int,
        *,
        window: int,
        hidden: int = 48,
        attention_width: int = 16,
        lookahead: int = 0,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.window, self.lookahead, self.optional = window, lookahead, front.optional
        self.front = front
        self.lstm = nn.LSTM(front.width, hidden, batch_first=True)
        self.attention = CachedAttention(hidden, attention_width, window)
        self.head: nn.Module = nn.Sequential(
            nn.Dropout(dropout),
            nn.Linear(hidden + attention_width, hidden // 2),
            nn.ReLU(),
            nn.Linear(hidden // 2, outputs),
        )
        cache = (window - 1, attention_width)
        self.state_shapes = {"h": (hidden,), "c": (hidden,), "cache": cache, **front.state_shapes}
        with torch.no_grad():  # start with the forget gate open, so that it can learn long memories
            self.lstm.get_parameter("bias_ih_l0")[hidden : 2 * hidden] += 1.0

    def forward(self, x: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        h, c, cache, *front_state = state
        z, *front_state = self.front(x, *front_state)
        hidden, (h, c) = self.lstm(z, (h[None], c[None]))
        context, weights, cache = self.attention(hidden, cache)
        y = self.head(torch.cat((hidden, context), dim=-1))
        return y, weights, h.squeeze(0), c.squeeze(0), cache, *front_state


def _with_constant(layer: nn.Linear, h: Tensor, constant: float) -> Tensor:
    """The layer's output plus a constant channel. Padded weights add no node to the export."""
    weight = functional.pad(layer.weight, (0, 0, 0, 1))
    return functional.linear(h, weight, functional.pad(layer.bias, (0, 1), value=constant))
