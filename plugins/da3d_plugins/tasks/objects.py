"""The tasks on street objects, from a lidar on a car to one on an aircraft."""

from dataclasses import replace

from da3d_bench.plugin import Domain, Task

FEWEST_POINTS = 64
"""Smaller scans are left out of sydney. The objects that the task takes from dales have more."""

sydney_dales = Task(
    Domain("sydney", keep=lambda scan: int(scan.meta["points"]) >= FEWEST_POINTS),
    Domain("dales"),
    ("building", "car", "pole", "tree"),
    specimen="object",
)
objects_dev_sparse = Task(
    Domain("street_mobile"),
    Domain("street_airborne"),
    caveat="generated objects, for development",
    development=True,
    specimen="object",
)
objects_dev_open = replace(objects_dev_sparse, classes=("car", "fence", "pole"), setting="open")
