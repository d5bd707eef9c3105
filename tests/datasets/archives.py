"""Small stand-ins for the official archives, in their exact layouts."""

import io
import zipfile
import zlib

import h5py
import numpy as np

from da3d_plugins.datasets.pointda import CLASSES as POINTDA_CLASSES

CROPS3D_SCANS = {
    "Maize": [f"{prefix}-{plant}" for plant in (1, 2, 3, 4, 15) for prefix in (1, 3)],
    "Tomato": [f"{day}_{plant}" for plant in ("1-1", "1-55", "10-3") for day in ("6-2", "7-14")],
    "Cabbage": ["mvs_1005_01", "sl_1012_01", "sl_1012_02"],
    **{crop: ["79", "80"] for crop in ("Cotton", "Potato", "Rapeseed", "Rice", "Wheat")},
}
PHENO4D_SCANS = [
    f"{crop}{plant:02}/{crop[0]}{plant:02}_{date}.txt"
    for crop, dates in {"Maize": ("0313_a", "0314"), "Tomato": ("0305_a", "0306", "0401_a")}.items()
    for plant in (1, 2, 3)
    for date in dates
]
# The heights at which a stand-in's stem, first leaf, second leaf and any other organs begin.
STOREYS = (10, 35, 60, 80, 85)


def plant(name, count=300):
    """A plant in millimetres, from height 10 up: slender if its name says maize, else bushy."""
    random = np.random.default_rng(zlib.crc32(name.encode()))
    width, height = (8, 200) if "maize" in name.lower() else (30, 90)
    heights = random.uniform(10, height, count)
    spread = random.normal(0, width, (count, 2)) * heights[:, None] / height
    return np.column_stack([spread, heights])


def soil(count=300, seed=0, roughness=1.0):
    """A disc of radius 60 at height 0."""
    random = np.random.default_rng(seed)
    spots = 60 * np.sqrt(random.random(count)) * np.exp(2j * np.pi * random.random(count))
    return np.column_stack([spots.real, spots.imag, random.normal(0, roughness, count)])


def by_storey(points, values):
    """Each point's label, where `values` has one for the ground and one for each of `STOREYS`."""
    return np.array(values)[np.digitize(points[:, 2], STOREYS)]


def crops3d_ply(points, organs=0, colour="uchar"):
    colours = ("red", "green", "blue")
    fields = [(axis, "<f4") for axis in "xyz"]
    fields += [(name, {"uchar": "u1", "short": "<i2"}[colour]) for name in colours]
    rows = np.zeros(len(points), [*fields, ("scalar_sf", "<f4")])
    rows["x"], rows["y"], rows["z"], rows["scalar_sf"] = *points.T, organs
    header = [
        "ply\nformat binary_little_endian 1.0",
        f"element vertex {len(points)}",
        *(f"property float {axis}" for axis in "xyz"),
        *(f"property {colour} {name}" for name in colours),
        "property float scalar_sf\nend_header\n",
    ]
    return "\n".join(header).encode() + rows.tobytes()


def as_text(rows, number="%.6f"):
    buffer = io.BytesIO()
    np.savetxt(buffer, rows, number)
    return buffer.getvalue()


def as_npy(points):
    buffer = io.BytesIO()
    np.save(buffer, points)
    return buffer.getvalue()


def crops3d_files(top=""):
    """Maize has 300 plant points, 200 of soil and 100 of pot. Wheat 79 and 80 are one scan."""
    files = {f"{top}Crops3D_10k-C/clean.h5": b"another product"}
    for crop, names in CROPS3D_SCANS.items():
        for name in names:
            points = plant(crop if crop == "Wheat" else f"{crop}/{name}")
            organs = by_storey(points, [0, 0, 1, 1, 2, 2])
            if crop == "Maize":
                organs = np.r_[by_storey(points, [0, 1, 2, 2, 3, 4]), [0] * 200, [5] * 100]
                points = np.concatenate([points, soil(200), soil(100) * [1, 1, 9] - [0, 0, 40]])
            scan = crops3d_ply(points / 1000, organs, "short" if crop == "Maize" else "uchar")
            files[f"{top}Crops3D/{crop}/{name}.ply"] = scan
            files[f"{top}Crops3D_10k/{crop}/{name}_10k.ply"] = scan
            files[f"{top}Crops3D_IS/{crop}/{name}.ply"] = scan
    return files


def pheno4d_files(top="Pheno4D/"):
    """Each scan has 300 plant points and 700 of soil."""
    files = {}
    for name in PHENO4D_SCANS:
        points = np.concatenate([plant(name), soil(700)])
        collar, tip = (by_storey(points, row) for row in ([0, 1, 2, 3, 3, 3], [0, 1, 1, 2, 2, 2]))
        label_columns = (2 if "Maize" in name else 1) if name.endswith("_a.txt") else 0
        labels = np.column_stack([collar, tip])[:, :label_columns]
        files[top + name] = as_text(np.hstack([points + np.array([40, -700, 12]), labels]))
    return files


def pointda_files(train=2, test=1, points=64):
    """Every object is a rod that stands along its dataset's up axis."""
    random = np.random.default_rng(0)

    def rod(up):
        return random.normal(size=(points, 3)) * ([1, 5, 1] if up == "y" else [1, 1, 5])

    files = {}
    for split, count in {"train": train, "test": test}.items():
        for label in POINTDA_CLASSES:
            for number in range(count):
                name = f"{label}/{split}/{label}_{number:04}.npy"
                files[f"modelnet/{name}"] = as_npy(rod("z"))
                files[f"shapenet/{name}"] = as_npy(rod("z" if label == "plant" else "y"))
        for number in range(count):
            buffer = io.BytesIO()
            with h5py.File(buffer, "w") as part:
                part["data"] = [np.hstack([rod("y"), rod("z")]) for _ in POINTDA_CLASSES]
                part["label"] = np.arange(10, dtype=np.int32)[::-1]
            files[f"scannet/{split}_{number}.h5"] = buffer.getvalue()
        listed = "".join(f"{split}_{number}.h5\n" for number in range(count))
        files[f"scannet/{split}_files.txt"] = listed.encode()
    return {f"PointDA_data/{name}": content for name, content in files.items()}


def write_zip(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def write_folder(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def write_main_task(data_dir):
    """Crops3D.zip (16 maize and tomato scans of 8 plants) and Pheno4D.zip (15 scans of 6)."""
    write_zip(data_dir / "Crops3D.zip", crops3d_files())
    write_zip(data_dir / "Pheno4D.zip", pheno4d_files())
    return data_dir
