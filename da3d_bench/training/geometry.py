"""What the shape around a point and its place in the plant tell, with no network."""

from functools import lru_cache

import numpy as np

DESCRIBED_POINTS = 384
SEARCHED_POINTS = 2048
NEIGHBOURS = (12, 40)


def described(cloud: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The features of a shuffled cloud's first points, and every point's nearest among those."""
    return _described(cloud.astype(np.float32).tobytes())


def local_shape(neighbourhoods: np.ndarray) -> np.ndarray:
    """Of (n, k, 3) points, as (n, 5): linearity, planarity and scattering (Demantké et al., 2011),
    and how upright the longest axis and the normal are, from 0 to 1."""
    centred = neighbourhoods - neighbourhoods.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(centred.transpose(0, 2, 1) @ centred)
    least, middle, most = np.sqrt(variances.clip(1e-18)).T
    shape = np.column_stack([most - middle, middle - least, least]) / most[:, None]
    return np.column_stack([shape, np.abs(axes[:, 2, [2, 0]])])


def place(points: np.ndarray) -> np.ndarray:
    """As (n, 2): the share of the plant's height, and the distance from the upright line through
    the median point over the mean of those distances."""
    height = points[:, 2] - points[:, 2].min()
    distance = np.linalg.norm(points[:, :2] - np.median(points[:, :2], axis=0), axis=1)
    return np.column_stack([height, distance]) / np.maximum([height.max(), distance.mean()], 1e-9)


# A sweep's worker meets the same scans in every run. An entry takes about 80 kB.
@lru_cache(maxsize=512)
def _described(content: bytes) -> tuple[np.ndarray, np.ndarray]:
    from scipy.spatial import KDTree

    cloud = np.frombuffer(content, np.float32).reshape(-1, 3).astype(np.float64)
    first, searched = cloud[:DESCRIBED_POINTS], cloud[:SEARCHED_POINTS]
    ranks = np.arange(min(max(NEIGHBOURS), len(searched))) + 1
    near = searched[KDTree(searched).query(first, ranks)[1]]
    shapes = [local_shape(near[:, :count]) for count in NEIGHBOURS]
    features = np.column_stack([*shapes, place(searched)[: len(first)]])
    return features.astype(np.float32), KDTree(first).query(cloud)[1].astype(np.int16)
