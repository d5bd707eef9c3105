"""The tasks that segment plants into organs."""

from functools import partial

from da3d_bench.plugin import Domain, Task
from da3d_plugins.datasets.organ_labels import ORGANS_WITH_GROUND, PLANT_ORGANS


def _species(dataset: str, *species: str) -> Domain:
    return Domain(dataset, keep=lambda scan: scan.label in species)


_stem_and_leaf = partial(Task, classes=PLANT_ORGANS, objective="segmentation")
_with_ground = partial(Task, classes=ORGANS_WITH_GROUND, objective="segmentation")
_maize, _tomato = Domain("syau_maize"), _species("plant3d", "tomato")

crops3d_pheno4d_organs = _with_ground(_species("crops3d", "maize", "tomato"), Domain("pheno4d"))
organs_tomato_maize = _stem_and_leaf(_tomato, _maize)
organs_pheno4d_maize = _stem_and_leaf(Domain("pheno4d_mini"), _maize)
organs_maize_tomato = _stem_and_leaf(_maize, _tomato)
organs_sim_maize = _stem_and_leaf(
    Domain("simulated_clean"), _maize, caveat="generated source plants"
)
organs_dev_sorghum = _stem_and_leaf(
    _tomato, _species("plant3d", "sorghum"), caveat="for development", development=True
)
organs_dev_tobacco = _stem_and_leaf(
    _maize, _species("plant3d", "tobacco"), caveat="for development", development=True
)
organs_simulated = _with_ground(
    Domain("simulated_source"),
    Domain("simulated_target"),
    caveat="generated plants",
    development=True,
)
