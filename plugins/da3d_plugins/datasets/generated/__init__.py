"""Generated maize, tobacco and tomato, in millimetres with z up. Nothing is downloaded."""

from da3d_plugins.datasets.generated.trials import (
    SimulatedClean,
    SimulatedCluttered,
    SimulatedOlder,
    SimulatedSource,
    SimulatedTarget,
    SimulatedYounger,
)

__all__ = [
    "SimulatedClean",
    "SimulatedCluttered",
    "SimulatedOlder",
    "SimulatedSource",
    "SimulatedTarget",
    "SimulatedYounger",
]
