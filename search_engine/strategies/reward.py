"""MnasNet's reward."""

from typing import Literal

from pydantic import Field

from search_engine.schema import Spec

Cost = Literal["latency_ms", "macs", "params"]
# Alpha and beta. The soft pair makes a doubling of the cost worth 5% of the accuracy.
SOFT, HARD = (-0.07, -0.07), (0.0, -1.0)


class Reward(Spec):
    """accuracy x (cost / target)^w, with w = alpha within the target and beta past it.

    Without a target, a search uses the cost of its space's reference network.
    """

    cost: Cost = "latency_ms"
    target: float | None = Field(default=None, gt=0)
    alpha: float = Field(default=SOFT[0], ge=-10, le=0)
    beta: float = Field(default=SOFT[1], ge=-10, le=0)

    def value(self, accuracy: float, cost: float) -> float:
        if self.target is None:
            raise ValueError("the reward has no target yet")
        ratio = cost / self.target
        return accuracy * ratio ** (self.alpha if ratio <= 1 else self.beta)

    def show(self, cost: float) -> str:
        return format_cost(cost, self.cost)


def format_cost(value: float, cost: Cost) -> str:
    if cost == "latency_ms":
        return f"{value:.3g} ms" if value < 999 else f"{value:,.0f} ms"
    scale, prefix = next((pair for pair in ((1e9, "G"), (1e6, "M"), (1e3, "K")) if value >= 0.9995 * pair[0]), (1, ""))
    return f"{value / scale:.3g}{prefix} {'MACs' if cost == 'macs' else 'parameters'}"
