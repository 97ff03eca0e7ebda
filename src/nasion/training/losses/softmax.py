"""Cross entropy over the training people, which is Led3D's loss."""

from dataclasses import dataclass

from torch import Tensor, nn
from torch.nn import functional

from nasion.errors import NasionError


class _SoftmaxLoss(nn.Module):
    def __init__(self, dropout: float, dimension: int, people: int) -> None:
        super().__init__()
        self.classifier = nn.Sequential(nn.Dropout(dropout), nn.Linear(dimension, people))

    def forward(self, vectors: Tensor, person: Tensor, step: int) -> Tensor:
        return functional.cross_entropy(self.classifier(vectors), person)


@dataclass(frozen=True)
class Softmax:
    """Dropout, a linear classifier and cross entropy: L and cls of the flow paper's equation 12."""

    dropout: float = 0.2

    def __post_init__(self) -> None:
        if not 0 <= self.dropout < 1:
            raise NasionError("loss.dropout must be at least 0 and below 1.")

    def build(self, dimension: int, people: int) -> nn.Module:
        """A new classifier; it is no part of the model file."""
        return _SoftmaxLoss(self.dropout, dimension, people)
