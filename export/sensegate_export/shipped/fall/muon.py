"""Muon (Jordan et al. 2024): momentum descent whose steps are made nearly orthogonal.

PyTorch's own works in bfloat16, which is slow on a CPU that lacks it.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM = 0.9
_QUINTIC = (3.4445, -4.775, 2.0315)  # five rounds of it take every singular value near to 1


class Muon:
    """For matrices only. Its steps are about as large as AdamW's at the same rate."""

    def __init__(self, matrices: Iterable[Tensor], weight_decay: float) -> None:
        self._velocities = {matrix: torch.zeros_like(matrix) for matrix in matrices}
        self._weight_decay = weight_decay

    def step(self, learning_rate: float) -> None:
        for matrix, velocity in self._velocities.items():
            assert matrix.grad is not None
            velocity.lerp_(matrix.grad, 1 - _MOMENTUM)
            direction = _orthogonalised(matrix.grad.lerp(velocity, _MOMENTUM))
            matrix.data.mul_(1 - learning_rate * self._weight_decay)
            matrix.data.sub_(direction, alpha=learning_rate * 0.2 * max(matrix.shape) ** 0.5)


def _orthogonalised(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    a, b, c = _QUINTIC
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
