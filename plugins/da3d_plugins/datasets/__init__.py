"""The built-in datasets."""

from da3d_bench.plugin import Register, hookimpl

DATASETS = {
    "crops3d": ("Eight crops in the field, 1,180 scans (9 GB).", "crops3d:Crops3D"),
    "pheno4d": ("Maize and tomato seedlings in soil, 223 scans (5 GB).", "pheno4d:Pheno4D"),
    "pheno4d_mini": ("Six Pheno4D plants without soil, 53 scans.", "trackplant3d:Pheno4DMini"),
    "plant3d": ("Sorghum, tobacco and tomato under stress, 325 scans.", "trackplant3d:Plant3D"),
    "syau_maize": ("75 maize plants, one scan each.", "syau_maize:SyauMaize"),
    "lab": ("syau_maize and the tomato of plant3d, 260 scans.", "lab:Lab"),
    "simulated_source": ("Generated older plants; maize in soil.", "generated:SimulatedSource"),
    "simulated_target": ("Generated seedlings, all in soil.", "generated:SimulatedTarget"),
    "simulated_clean": ("Generated plants of all ages, without soil.", "generated:SimulatedClean"),
    "simulated_older": ("Generated older plants of three species.", "generated:SimulatedOlder"),
    "simulated_younger": ("Generated young plants of three species.", "generated:SimulatedYounger"),
    "simulated_cluttered": ("simulated_younger in soil or pots.", "generated:SimulatedCluttered"),
    "sydney": ("523 street objects, scanned from a car. A source only.", "sydney:Sydney"),
    "dales": ("499 street objects, scanned from an aircraft.", "dales:Dales"),
    "street_mobile": ("Generated street objects, seen from a car.", "street:StreetMobile"),
    "street_airborne": ("Generated street objects, seen from above.", "street:StreetAirborne"),
    "pointda_modelnet": ("PointDA-10's ModelNet: 5,039 CAD models.", "pointda:ModelNet"),
    "pointda_shapenet": ("PointDA-10's ShapeNet: 19,870 CAD models.", "pointda:ShapeNet"),
    "pointda_scannet": ("PointDA-10's ScanNet: 7,879 scanned objects.", "pointda:ScanNet"),
}


@hookimpl
def register_datasets(register: Register) -> None:
    for name, (summary, target) in DATASETS.items():
        register(name, summary, f"{__name__}.{target}")
