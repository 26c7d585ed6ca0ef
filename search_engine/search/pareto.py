"""The Pareto front."""

from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


def pareto_front(points: Iterable[T], cost: Callable[[T], float], accuracy: Callable[[T], float]) -> list[T]:
    """The points that no other beats on both counts, the cheapest first."""
    front: list[T] = []
    for point in sorted(points, key=lambda point: (cost(point), -accuracy(point))):
        if not front or accuracy(point) > accuracy(front[-1]):
            front.append(point)
    return front
