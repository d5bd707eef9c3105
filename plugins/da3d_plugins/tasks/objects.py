"""The tasks on street objects, from a lidar on a car to one on an aircraft."""

from dataclasses import replace

from da3d_bench.plugin import Domain, Task

objects_dev_sparse = Task(
    Domain("street_mobile"),
    Domain("street_airborne"),
    caveat="generated objects, for development",
    development=True,
    specimen="object",
)
objects_dev_open = replace(objects_dev_sparse, classes=("car", "fence", "pole"), setting="open")
