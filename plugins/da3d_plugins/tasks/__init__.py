"""The built-in tasks."""

from collections.abc import Callable
from itertools import permutations

from da3d_bench.plugin import Register, hookimpl

PLANT_TASKS = {
    "crops3d_pheno4d": "Crops3D → Pheno4D, maize and tomato as published. The main task.",
    "crops3d_pheno4d_nosoil": "Crops3D → Pheno4D with soil and pots removed.",
    "simulated": "Generated older plants → generated seedlings in soil. No download.",
    "lab_pheno4d": "Maize and tomato from two labs → six Pheno4D plants.",
    "pheno4d_lab": "Six Pheno4D plants → maize and tomato from two labs.",
    "sim_pheno4d": "Generated plants → six real Pheno4D plants.",
    "plant3d_stress": "Control plants → plants under heat and shade.",
    "plant3d_age": "Older plants → seedlings.",
    "plant3d_soil": "Real plants → other real plants, standing in simulated soil.",
    "plant3d_partial": "plant3d_stress with no sorghum in the target (partial).",
    "plant3d_open": "plant3d_stress with tobacco in the target alone (open-set).",
    "plant3d_noisy": "plant3d_stress with 30% of the source's training labels wrong.",
    "plant3d_dev": "Control plants → high light and drought. For development only.",
    "plants_dev_open": "Generated older → younger plants, with tobacco unknown. For development.",
}
ORGAN_TASKS = {
    "crops3d_pheno4d_organs": "Ground, stem and leaf: Crops3D → Pheno4D, maize and tomato.",
    "organs_tomato_maize": "Stem and leaf: tomato seedlings → 75 maize plants.",
    "organs_pheno4d_maize": "Stem and leaf: six Pheno4D plants → 75 maize plants.",
    "organs_maize_tomato": "Stem and leaf: maize → 17 tomato plants.",
    "organs_sim_maize": "Stem and leaf: generated plants → 75 real maize plants.",
    "organs_dev_sorghum": "Stem and leaf: tomato → sorghum. For development only.",
    "organs_dev_tobacco": "Stem and leaf: maize → tobacco. For development only.",
    "organs_simulated": "Ground, stem and leaf of generated plants. For development; no download.",
}
OBJECT_TASKS = {
    "sydney_dales": "Buildings, cars, poles and trees: lidar on a car → lidar on an aircraft.",
    "objects_dev_sparse": "Generated street objects: from a car → from above. For development.",
    "objects_dev_open": "objects_dev_sparse with buildings and trees unknown (open-set).",
}
POINTDA_DOMAINS = {"m": "ModelNet", "s": "ShapeNet", "r": "ScanNet"}


@hookimpl
def register_tasks(register: Register) -> None:
    modules = {"plants": PLANT_TASKS, "organs": ORGAN_TASKS, "objects": OBJECT_TASKS}
    for module, tasks in modules.items():
        for name, summary in tasks.items():
            register(name, summary, f"{__name__}.{module}:{name}")
    for source, target in permutations(POINTDA_DOMAINS, 2):
        register(
            f"pointda_{source}2{target}",
            f"PointDA-10: {POINTDA_DOMAINS[source]} → {POINTDA_DOMAINS[target]}.",
            f"{__name__}.pointda:{source}2{target}",
        )


@hookimpl
def suggest_defaults(suggest: Callable[[str, str], None]) -> None:
    suggest("task", "crops3d_pheno4d")
    suggest("task", "simulated")
