"""Losses on plain tensors, usable without a trainer. None of them waits for the GPU."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

UNSURE = -1
"""The pseudo-label of a row that has none."""

PAIRS_AT_ONCE = 2**25


def entropy(logits: Tensor) -> Tensor:
    """H(p) = −Σ p log p of each row, (n, K) → (n,)."""
    log_shares = logits.log_softmax(1)
    return -(log_shares.exp() * log_shares).sum(1)


def log_mean_shares(logits: Tensor) -> Tensor:
    """The logarithm of the batch's mean prediction, (n, K) → (K,)."""
    return logits.log_softmax(1).logsumexp(0) - math.log(len(logits))


def diversity(logits: Tensor) -> Tensor:
    """The entropy of the batch's mean prediction."""
    return entropy(log_mean_shares(logits)[None])[0]


def certainty_weights(logits: Tensor) -> Tensor:
    """1 + exp(−H(p)) for each row, scaled to a mean of 1, without gradient."""
    weights = 1 + (-entropy(logits.detach())).exp()
    return weights / weights.mean()


def class_confusion(logits: Tensor) -> Tensor:
    """The off-diagonal mass, over K, of pᵀ diag(certainty) p with its rows scaled to sum to 1."""
    # Row k is the mean prediction of the clouds, each weighted by its certainty and its share of k.
    members = (logits.log_softmax(1) + certainty_weights(logits).log()[:, None]).softmax(0)
    return 1 - (members * logits.softmax(1)).sum(0).mean()


def discrepancy(first: Tensor, second: Tensor) -> Tensor:
    """The mean absolute difference of two classifiers' probabilities, from their logits."""
    return (first.softmax(1) - second.softmax(1)).abs().mean()


def unknown_boundary(logits: Tensor, boundary: float = 0.5) -> Tensor:
    """The binary cross-entropy of the last class's probability against `boundary`."""
    odds = logits[:, -1] - logits[:, :-1].logsumexp(1)
    return (F.softplus(odds) - boundary * odds).mean()


def confident_labels(logits: Tensor, threshold: float, smoothing: float = 0.0) -> Tensor:
    """Each row's class, or `UNSURE` unless its probability is over `threshold`.

    The threshold is a share of the highest probability that label `smoothing` trains for.
    """
    confidence, labels = logits.detach().softmax(1).max(1)
    ceiling = 1 - smoothing + smoothing / logits.shape[1]
    return labels.where(confidence > threshold * ceiling, UNSURE)


def pseudo_label_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """The mean cross-entropy over the whole batch, in which an `UNSURE` row counts as 0."""
    return F.cross_entropy(logits, labels, ignore_index=UNSURE, reduction="none").mean()


def coral(source: Tensor, target: Tensor) -> Tensor:
    """‖C_s − C_t‖²_F / (4d²), for the covariances C of two sets of features (n, d) and (m, d)."""
    rows = torch.cat([(x - x.mean(0)) / max(len(x) - 1, 1) ** 0.5 for x in (source, target)])
    signs = torch.cat([source.new_ones(len(source)), -target.new_ones(len(target))])
    # The same norm from the (n + m)² inner products, which are far fewer than d².
    return signs @ (rows @ rows.T / (2 * rows.shape[1])).square() @ signs


def mmd(source: Tensor, target: Tensor) -> Tensor:
    """The unbiased estimate of the squared maximum mean discrepancy. It can be negative.

    The kernel is Σ exp(−‖a − b‖² / (2 · 2^m · S)) over m = −3 … 1, where S is the mean squared
    distance over all pairs of rows, held constant.
    """
    rows = torch.cat([source, target])
    rows = rows - rows.mean(0)
    distances = squared_distances(rows, rows)
    typical = distances.detach().mean().clamp(min=1e-12)
    widths = 2 * typical * torch.arange(-3, 2, device=rows.device).exp2()
    kernel = (distances[..., None] / -widths).exp().sum(2)
    n = len(source)
    within = _mean_off_diagonal(kernel[:n, :n]) + _mean_off_diagonal(kernel[n:, n:])
    return within - 2 * kernel[:n, n:].mean()


def nt_xent(first: Tensor, second: Tensor, temperature: float) -> Tensor:
    """The cross-entropy of picking, by cosine similarity, each row's twin among all the others."""
    rows = F.normalize(torch.cat([first, second]))
    itself = torch.eye(len(rows), dtype=torch.bool, device=rows.device)
    similarity = (rows @ rows.T / temperature).masked_fill(itself, -math.inf)
    return F.cross_entropy(similarity, torch.arange(len(rows), device=rows.device).roll(len(first)))


def chamfer(predicted: Tensor, original: Tensor, chosen: Tensor) -> Tensor:
    """The mean squared distance to the nearest point, summed over both directions.

    The clouds are (B, N, 3), and only the points marked in `chosen` (B, N) take part.
    """
    both_ways = _nearest(predicted, original, chosen) + _nearest(original, predicted, chosen)
    return ((both_ways * chosen).sum(1) / chosen.sum(1).clamp(min=1)).mean()


def squared_distances(first: Tensor, second: Tensor) -> Tensor:
    """Between the rows of (…, n, d) and (…, m, d), with a finite gradient where they coincide."""
    lengths = first.square().sum(-1)[..., :, None] + second.square().sum(-1)[..., None, :]
    return (lengths - 2 * first @ second.mT).clamp(min=0)


def _nearest(points: Tensor, others: Tensor, chosen: Tensor) -> Tensor:
    with torch.no_grad():
        lengths = others.square().sum(2).where(chosen, math.inf)[:, None]
        clouds_at_once = max(1, PAIRS_AT_ONCE // points.shape[1] ** 2)
        parts = zip(*(x.split(clouds_at_once) for x in (lengths, points, others.mT)), strict=True)
        nearest = torch.cat([torch.baddbmm(*part, alpha=-2).min(2).indices for part in parts])
    return (points - others.take_along_dim(nearest[..., None], 1)).square().sum(2)


def _mean_off_diagonal(square: Tensor) -> Tensor:
    return (square.sum() - square.diagonal().sum()) / max(len(square) * (len(square) - 1), 1)
