"""PointDA-10's six tasks, under the protocol of DefRec, which later papers follow."""

from da3d_bench.plugin import Domain, Preparation, PublishedProtocol, Task
from da3d_plugins.datasets.pointda import CLASSES

PROTOCOL = PublishedProtocol(
    "PointDA-10",
    points=1024,
    epochs=150,
    batch_size=32,
    selector="source_val",
    metric="accuracy",
    epoch="smaller",
    options={
        "label_smoothing": 0.0,
        "scale": 0.0,
        "noise_limit": 0.02,
        "joint_pass": False,
        "defrec_pcm.weight": 5.0,
    },
)


def _task(*parts: str) -> Task:
    sampled = Preparation(points=PROTOCOL.points, drop_strays=False)
    source, target = (Domain(f"pointda_{part}", preparation=sampled) for part in parts)
    return Task(source, target, CLASSES, protocol=PROTOCOL, specimen="object")


m2s = _task("modelnet", "shapenet")
m2r = _task("modelnet", "scannet")
s2m = _task("shapenet", "modelnet")
s2r = _task("shapenet", "scannet")
r2m = _task("scannet", "modelnet")
r2s = _task("scannet", "shapenet")
