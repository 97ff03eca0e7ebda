"""Figure 4 of the flow paper: a scan's Gaussian posterior beside its flow posterior."""

from collections.abc import Sequence

import numpy as np
import torch
from matplotlib.figure import Figure

from nasion.arrays import Array
from nasion.errors import NasionError
from nasion.evaluation.report.embedding_pictures import principal_plane
from nasion.faces import Face
from nasion.faces.picture import face_picture
from nasion.geometry.fields import blur
from nasion.training.data.groups import encode_all
from nasion.training.finetuning import Start
from nasion.training.heads.distributions import FlowHead, Posterior
from nasion.training.networks import Features
from nasion.training.pipeline import build_network
from nasion.training.trainer import as_tensor

_SAMPLES = 8000
_BINS = 96


@torch.no_grad()
def posterior_samples(start: Start, faces: Sequence[Face]) -> list[Array]:
    """For each face, (2, N, D): draws of z − μ, and the same draws as g(z) − g(μ)."""
    inputs = encode_all(start.recipe.parts().encoding, faces)
    network = build_network(start.recipe, inputs).eval()
    if not isinstance(head := network.head, FlowHead):
        raise NasionError(f"The model {start.recipe.name} has no flow head. Try led3d-flow.")
    start.load_into(network)
    features: Features = network.backbone(
        *(as_tensor(array, torch.device("cpu")) for array in inputs.values())
    )
    samples = []
    for *own, c in zip(*head.posterior(features), head.condition(features.context), strict=True):
        drawn = Posterior(*(part.expand(_SAMPLES, -1) for part in own)).sample()
        z = torch.cat([own[0][None], drawn])
        both = torch.stack([z, head.flow(z, c.expand(len(z), -1))])
        samples.append((both[:, 1:] - both[:, :1]).numpy())
    return samples


def posterior_figure(start: Start, faces: Sequence[Face]) -> Figure:
    """A column for each face: its surface, and both densities about the point that is recognised.

    The plane of a column is that in which the flow moves the face's samples most.
    """
    samples = posterior_samples(start, faces)
    planes = [both @ principal_plane(both[1] - both[0]) for both in samples]
    reach = 3 * max(plane.std(axis=1).max() for plane in planes)
    edges = np.linspace(-reach, reach, _BINS + 1)
    figure = Figure(figsize=(1.6 * len(faces) + 0.4, 4.9), layout="constrained")
    grid = figure.subplots(3, len(faces), squeeze=False, subplot_kw={"xticks": [], "yticks": []})
    for column, face, plane in zip(grid.T, faces, planes, strict=True):
        column[0].imshow(face_picture(face))
        for axes, (x, y) in zip(column[1:], plane.mT, strict=True):
            counts = np.histogram2d(x, y, edges)[0].astype(np.float32)
            axes.imshow(blur(counts, 2.5), cmap="magma")
            axes.plot(_BINS / 2 - 0.5, _BINS / 2 - 0.5, "c+")
    for axes, label in zip(grid[:, 0], ("Scan", "Gaussian", "Flow"), strict=True):
        axes.set_ylabel(label)
    return figure
