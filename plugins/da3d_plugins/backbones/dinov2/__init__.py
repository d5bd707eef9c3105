"""A frozen DINOv2 on depth images of a scan."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from da3d_bench.errors import Da3dError
from da3d_bench.plugin import Encoder
from da3d_plugins.backbones.dinov2.drawing import depth_images

IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
BLACK_PATCHES_KEPT = 4
BLACK_BELOW = 0.15
"""Darker than any point, but not than the blur around one."""


class Dinov2(Encoder):
    """Draws four depth images of a scan, and describes each with a frozen DINOv2.

    An image's embedding is its class token beside its mean patch token, at unit length.

    Unlike the paper, four of an image's black patches stand for them all, which saves over half
    of the work on a plant.
    """

    reference = "Oquab et al., DINOv2: Learning Robust Visual Features, TMLR 2024"
    extra = "da3d-bench[pretrained]"
    weights = "facebook/dinov2-small"
    revision = "ed25f3a31f01632728cabb09d1542f84ab7b0056"

    def load(self) -> nn.Module:
        from transformers import Dinov2Model, logging

        folder = self.folder()
        logging.disable_progress_bar()
        try:
            model, report = Dinov2Model.from_pretrained(
                folder, use_safetensors=True, dtype=torch.float32, output_loading_info=True
            )
            if model.config.model_type != "dinov2" or report["missing_keys"]:
                raise ValueError("it is another kind of model, or lacks some tensors")
        except Exception as error:  # A damaged model's errors have no narrower base.
            raise Da3dError(
                f"Cannot load {self.weights} as a DINOv2: {str(error).rstrip('.')}. Give the "
                f"weights of one, such as {Dinov2.weights}."
            ) from error
        return model

    def draw(self, clouds: Tensor) -> Tensor:
        return depth_images(clouds)

    def embed(self, model: Any, drawn: Tensor) -> Tensor:
        images = drawn.flatten(0, 1)[:, None]
        mean, deviation = images.new_tensor([IMAGENET_MEAN, IMAGENET_DEVIATION])[..., None, None]
        tokens = model.embeddings((images - mean) / deviation).unflatten(0, drawn.shape[:2])
        counts = patch_counts(drawn, model.config.patch_size)
        return F.normalize(pooled(model, tokens, counts), dim=2)


def patch_counts(images: Tensor, patch_size: int) -> Tensor:
    """How many patches each stands for, (B, views, patches). Most black ones stand for none."""
    black = (F.max_pool2d(images, patch_size).flatten(2) < BLACK_BELOW).long()
    rank, total = black.cumsum(2), black.sum(2, keepdim=True).clamp(min=1)
    # The black patches form equal runs, and the one in the middle of each run is kept.
    before, after = ((2 * BLACK_PATCHES_KEPT * r + total) // (2 * total) for r in (rank - 1, rank))
    return torch.where(black > 0, (after - before) * total / BLACK_PATCHES_KEPT, 1.0)


def pooled(model: Any, tokens: Tensor, counts: Tensor) -> Tensor:
    """Each image's class token and mean patch token, as if each patch were there `counts` times.

    A scan's tokens that count pass as one sequence, in which each attends only to its own image.
    """
    _, views, length, _ = tokens.shape
    weights = F.pad(counts, (1, 0), value=1.0).flatten(1)
    counted, places = weights > 0, torch.arange(views * length, device=tokens.device)
    most = counted.sum(1).max().item()
    torch._check(most > 1)  # The exporter cannot tell.
    kept = (counted * len(places) - places).topk(most).indices  # type: ignore[arg-type]
    view, is_patch, weights = kept // length, kept % length > 0, weights.gather(1, kept)
    attends = (view[:, :, None] == view[:, None]) & (weights > 0)[:, None]
    bias = torch.where(attends, weights.log()[:, None], -1e9)
    sequence = tokens.flatten(1, 2).gather(1, kept[..., None].expand(-1, -1, tokens.shape[3]))
    outputs = model.layernorm(model.encoder(sequence, attention_mask=bias[:, None])[0])
    own = (view[:, None] == places[:views, None]) * weights[:, None]
    shares = own * ~is_patch[:, None], own * is_patch[:, None] / (length - 1)
    return torch.cat([share @ outputs for share in shares], dim=2)
