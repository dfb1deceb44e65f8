"""The paper's three networks. Each maps `x [batch, steps, 1]` to `y [batch, steps, 1]`."""

from collections.abc import Callable

from torch import Tensor, nn
from torch.nn import functional

from sensegate.core.samples import Array
from sensegate_export.networks import Normalise


class SelfAttention(nn.Module):
    """Equations 1 and 2: each step weighs all the steps of its sequence, later ones too."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.projections = nn.Linear(width, 3 * width, bias=False)

    def forward(self, a: Tensor) -> Tensor:
        query, key, value = self.projections(a).chunk(3, dim=-1)
        return functional.softmax(query @ key.mT, dim=-1).matmul(value)


class Recurrent(nn.Module):
    """One LSTM layer, which starts each sequence from a zero state."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(1, width, batch_first=True)

    def forward(self, x: Tensor) -> Tensor:
        hidden: Tensor = self.lstm(x)[0]
        return hidden


# Table 1 gives the widths of the last two. The first's is not stated.
NETWORKS: dict[str, Callable[[], list[nn.Module]]] = {
    "self-attention-lstm": lambda: [Recurrent(16), SelfAttention(16), nn.Linear(16, 1)],
    "lstm": lambda: [Recurrent(1), nn.Linear(1, 1)],
    "mlp": lambda: [nn.Linear(1, 16), nn.ReLU(), nn.Linear(16, 1)],
}


class PaperNetwork(nn.Module):
    """One of `NETWORKS`, behind an input that is standardised on the training points `x`.

    Cadence varies by a percent or two, too little for a fresh network to notice.
    """

    def __init__(self, name: str, x: Array) -> None:
        super().__init__()
        self.front = Normalise.fitted(x[:, None])
        self.layers = nn.Sequential(*NETWORKS[name]())

    def forward(self, x: Tensor) -> Tensor:
        pace: Tensor = self.layers(*self.front(x))
        return pace
