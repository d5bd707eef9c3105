"""The tasks on plants."""

from collections.abc import Callable
from dataclasses import replace

from da3d_bench.plugin import Domain, Preparation, Scan, Task
from da3d_plugins.tasks.published import FATIMA_2025

MAIZE_AND_TOMATO = ("maize", "tomato")
PLANT3D_CLASSES = ("sorghum", "tobacco", "tomato")
STRESSES = ("heat", "shade")
DEVELOPMENT_CONDITIONS = ("highlight", "drought")

crops3d_pheno4d = Task(
    Domain("crops3d"), Domain("pheno4d"), MAIZE_AND_TOMATO, published=FATIMA_2025
)
crops3d_pheno4d_nosoil = Task(
    Domain("crops3d", {"soil": False}),
    Domain("pheno4d", preparation=Preparation(remove_soil=True)),
    MAIZE_AND_TOMATO,
    caveat="soil removed",
)
simulated = Task(
    Domain("simulated_source"),
    Domain("simulated_target"),
    MAIZE_AND_TOMATO,
    caveat="generated plants",
    development=True,
)
plants_dev_open = replace(
    simulated, source=Domain("simulated_older"), target=Domain("simulated_younger"), setting="open"
)
lab_pheno4d = Task(Domain("lab"), Domain("pheno4d_mini"), MAIZE_AND_TOMATO)
pheno4d_lab = Task(Domain("pheno4d_mini"), Domain("lab"), MAIZE_AND_TOMATO)
sim_pheno4d = Task(
    Domain("simulated_clean"),
    Domain("pheno4d_mini"),
    MAIZE_AND_TOMATO,
    caveat="generated source plants",
)


def _grown_under(*conditions: str) -> Callable[[Scan], bool]:
    return lambda scan: scan.meta["condition"] in conditions


def _is_first_plant(scan: Scan) -> bool:
    return scan.meta["number"] == 1 and scan.meta["condition"] not in DEVELOPMENT_CONDITIONS


def _is_other_plant(scan: Scan) -> bool:
    return scan.meta["number"] != 1 and scan.meta["condition"] not in DEVELOPMENT_CONDITIONS


def _is_for_development(scan: Scan) -> bool:
    # One drought plant is also published as a control plant, and so is in the source.
    return scan.meta["condition"] in DEVELOPMENT_CONDITIONS and "control" not in str(scan.plant)


_control = Domain("plant3d", keep=_grown_under("control"))

plant3d_stress = Task(_control, Domain("plant3d", keep=_grown_under(*STRESSES)), PLANT3D_CLASSES)
plant3d_age = Task(
    Domain("plant3d", keep=lambda scan: _is_first_plant(scan) and int(scan.meta["day"]) >= 8),
    Domain("plant3d", keep=lambda scan: _is_other_plant(scan) and int(scan.meta["day"]) <= 6),
    PLANT3D_CLASSES,
)
plant3d_soil = Task(
    Domain("plant3d", keep=_is_first_plant),
    Domain("plant3d", {"soil": True}, keep=_is_other_plant),
    PLANT3D_CLASSES,
    caveat="real plants, simulated soil",
)
plant3d_partial = Task(
    _control,
    Domain("plant3d", keep=lambda s: s.meta["condition"] in STRESSES and s.label != "sorghum"),
    PLANT3D_CLASSES,
    setting="partial",
)
plant3d_open = replace(plant3d_stress, classes=("sorghum", "tomato"), setting="open")
plant3d_noisy = replace(plant3d_stress, label_noise=0.3, caveat="30% of source labels wrong")
plant3d_dev = Task(
    _control,
    Domain("plant3d", keep=_is_for_development),
    PLANT3D_CLASSES,
    setting="partial",
    caveat="for development",
    development=True,
)
