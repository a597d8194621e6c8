"""A booster's prediction for many rows at once.

LightGBM walks each row down each tree, and mispredicted branches dominate. Testing every split of a small
tree on whole columns has none, and gives the same numbers 4 to 5 times faster on one core (100 trees of
63 leaves, 60,000 rows).
"""

from collections.abc import Callable
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import lightgbm
import numpy as np

FEWEST_ROWS = 10_000  # below this, Python's overhead for each split outweighs the gain
ROWS_AT_ONCE = 40_000  # so that the columns stay in the processor's cache
MOST_LEAVES = 64
LARGEST_THRESHOLD = float(np.finfo(np.float32).max)
LINKS: dict[str, Any] = {"regression": np.asarray, "huber": np.asarray, "gamma": np.exp}

# A leaf's number, or a split: column, threshold, whether a missing value goes left, and the two children.
Node: TypeAlias = np.uint8 | tuple[int, np.float32, bool, "Node", "Node"]
Forest = tuple[list[tuple[Node, np.ndarray]], Callable[[np.ndarray], np.ndarray]]

_forests: WeakKeyDictionary[lightgbm.Booster, Forest | None] = WeakKeyDictionary()


def predict(booster: lightgbm.Booster, table: np.ndarray) -> np.ndarray:
    """`booster.predict(table)`."""
    forest = _forest(booster) if len(table) >= FEWEST_ROWS and table.dtype == np.float32 else None
    if forest is None:
        return np.asarray(booster.predict(table))
    trees, link = forest
    totals = []
    for rows in np.array_split(table, len(table) // ROWS_AT_ONCE + 1):
        columns, total = np.ascontiguousarray(rows.T), np.zeros(len(rows))
        for root, values in trees:
            total += values.take(_leaves(root, columns))
        totals.append(total)
    return link(np.concatenate(totals))


def _leaves(node: Node, columns: np.ndarray) -> np.ndarray | np.uint8:
    if not isinstance(node, tuple):
        return node
    column, threshold, missing_left, *children = node
    left, right = (_leaves(child, columns) for child in children)
    # A comparison with NaN is false. The arithmetic wraps around, and is far quicker than `np.where`.
    if missing_left:
        return left + (columns[column] > threshold).view(np.uint8) * np.subtract(right, left)
    return right + (columns[column] <= threshold).view(np.uint8) * np.subtract(left, right)


def _forest(booster: lightgbm.Booster) -> Forest | None:
    if booster not in _forests:
        model = booster.dump_model()
        suits = model["objective"] in LINKS and all(
            t["num_leaves"] <= MOST_LEAVES for t in model["tree_info"]
        )
        _forests[booster] = ([*map(_tree, model["tree_info"])], LINKS[model["objective"]]) if suits else None
    return _forests[booster]


def _tree(tree: dict[str, Any]) -> tuple[Node, np.ndarray]:
    values = np.zeros(tree["num_leaves"])

    def convert(node: dict[str, Any]) -> Node:
        if "leaf_value" in node:
            values[number := node.get("leaf_index", 0)] = node["leaf_value"]
            return np.uint8(number)
        exact = min(node["threshold"], LARGEST_THRESHOLD)
        if float(threshold := np.float32(exact)) > exact:
            threshold = np.nextafter(threshold, -np.inf)
        # Where training saw no missing value, one counts as zero.
        missing_left = node["default_left"] if node["missing_type"] == "NaN" else exact >= 0
        children = convert(node["left_child"]), convert(node["right_child"])
        return node["split_feature"], threshold, missing_left, *children

    return convert(tree["tree_structure"]), values
