"""Groups of identical and near-identical images."""

import numpy as np
from PIL import Image
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

SKETCH_SIDE = 12
_NEIGHBOURS = 12
_SEARCH_DIMENSIONS = 12
_CHUNK = 4096
# Distances between sketches of unit length. Below the first, two images are one picture saved twice. Up to the second,
# they count only when far closer than their other neighbours: in a set of look-alikes, every image has close ones.
_SAME, _CLOSE, _FAR_CLOSER = 0.04, 0.3, 0.35
# Mean difference in grey levels that an exposure or colour tweak may cause. Beyond it, colour may be the very label.
_COLOUR_TOLERANCE = 24


def sketch(image: Image.Image) -> np.ndarray:
    return np.asarray(image.resize((SKETCH_SIDE, SKETCH_SIDE), Image.Resampling.BOX)).ravel()


def _unit(sketches: np.ndarray) -> np.ndarray:
    centred = sketches.astype(np.float32)
    centred -= centred.mean(-1, keepdims=True)
    return centred / np.maximum(np.linalg.norm(centred, axis=-1, keepdims=True), 1)


def _near_pairs(sketches: np.ndarray) -> np.ndarray:
    sample = _unit(sketches[:: -(-len(sketches) // _CHUNK)])
    axes = np.linalg.eigh(sample.T @ sample).eigenvectors[:, -_SEARCH_DIMENSIONS:]
    starts = range(0, len(sketches), _CHUNK)
    points = np.concatenate([_unit(sketches[start : start + _CHUNK]) @ axes for start in starts])
    tree, pairs = KDTree(points), []
    for start in starts:
        own = sketches[start : start + _CHUNK]
        _, neighbours = tree.query(points[start : start + _CHUNK], k=min(_NEIGHBOURS, len(sketches)), eps=1.0)
        others = sketches[neighbours]
        distance = np.linalg.norm(_unit(others) - _unit(own)[:, None], axis=-1)
        usual = np.sort(distance, axis=1)[:, [distance.shape[1] * 2 // 3]]
        shift = np.abs(others.astype(np.int16) - own[:, None]).mean(-1)
        saved_twice = (distance < _SAME) & (shift < 2)
        altered = (distance < np.minimum(_CLOSE, _FAR_CLOSER * usual)) & (shift < _COLOUR_TOLERANCE)
        rows, columns = np.nonzero(saved_twice | altered)
        pairs.append(np.stack([rows + start, neighbours[rows, columns]]))
    return np.concatenate(pairs, axis=1)


def group_duplicates(sketches: np.ndarray) -> np.ndarray:
    """A group number for each image. It does not depend on the images' order."""
    rows = np.ascontiguousarray(sketches).view(f"V{sketches.shape[1]}").ravel()
    _, first, same_as = np.unique(rows, return_index=True, return_inverse=True)
    if len(first) == 1:
        return same_as
    pairs = _near_pairs(sketches[first])
    links = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(len(first), len(first)))
    return connected_components(links, directed=False)[1][same_as]


def members_of(groups: np.ndarray) -> list[np.ndarray]:
    """The indices in each group."""
    order = np.argsort(groups, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
