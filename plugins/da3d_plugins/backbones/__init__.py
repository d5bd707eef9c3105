"""The built-in backbones."""

from collections.abc import Callable

from da3d_bench.plugin import Register, hookimpl


@hookimpl
def register_backbones(register: Register) -> None:
    for name, summary, class_name in [
        ("pointnet", "Shared layers and a max over points, with no T-Net", "PointNet"),
        (
            "pointnet2",
            "PointNet++: describes small neighbourhoods, then larger ones",
            "PointNet2",
        ),
        ("dgcnn", "Edge convolutions on each layer's nearest neighbours", "DGCNN"),
        ("pointmlp", "Residual layers on normalised neighbourhoods (PointMLP-elite)", "PointMLP"),
        ("point_transformer", "Vector attention among nearest neighbours", "PointTransformer"),
        (
            "dinov2",
            "Depth images through a frozen, pretrained DINOv2, under a small neck",
            "Dinov2",
        ),
    ]:
        register(name, summary, f"{__name__}.{name}:{class_name}")


@hookimpl
def suggest_defaults(suggest: Callable[[str, str], None]) -> None:
    suggest("backbone", "pointnet")
