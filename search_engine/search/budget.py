"""How a search's time is shared out."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import floor, inf, log10, prod, sqrt

from search_engine.architecture.cost import count
from search_engine.architecture.network import build_graph
from search_engine.architecture.spec import Architecture
from search_engine.datasets.dataset import DatasetInfo
from search_engine.search.config import SearchConfig
from search_engine.training.spec import SCORING_SHARE

# Of a search's time: when exploring ends; and with rungs, when the first of them and the last one end.
EXPLORE_SHARE = 0.55
_FIRST_RUNG_SHARE, _LAST_RUNG_SHARE = 0.42, 0.62
RUNG_GROWTH = 3
# Lengths for a search with no time limit, and the most that one with time to spare uses.
TRIAL_EPOCHS, MOST_TRIAL_EPOCHS = 3.0, 8.0
FINAL_EPOCHS, MOST_FINAL_EPOCHS = 15.0, 150.0
# Finalists are planned to end this early, so that an ordinary hiccup cuts none of them short.
_PLANNED_SHARE = 0.92
# From scratch, 15 steps said nothing of a network and 50 did, so a tight budget gets fewer trials, down to a handful.
_TELLING_STEPS, _HANDFUL, _LEAST_TRIAL_STEPS = 50, 8, 8
_REPORT_S, _REPAIR_S = 2, 15
# On a CPU, a value that a convolution writes costs training about as much as this many multiplications.
_MACS_PER_ACTIVATION = 50


def training_work(architecture: Architecture) -> float:
    """A number roughly in proportion to the time of an epoch."""
    layers = build_graph(architecture).layers
    return count(layers).macs + _MACS_PER_ACTIVATION * sum(prod(layer.shape) for layer in layers if layer.op == "conv")


def _round_down(epochs: float) -> float:
    # Few distinct lengths, so that searches can reuse each other's trainings.
    decade = 10.0 ** floor(log10(epochs))
    return float(f"{max(step for step in (1, 1.5, 2, 3, 4, 5, 6, 8) if step * decade <= epochs * 1.0001) * decade:.2g}")


@dataclass(frozen=True)
class Budget:
    config: SearchConfig
    data: DatasetInfo
    trainers: int
    extended_until_s: float | None = None
    slowest_ms: float = 0
    in_rungs: bool = False

    @property
    def total_s(self) -> float:
        return 60 * self.config.minutes if self.config.minutes else inf

    @property
    def explore_until_s(self) -> float:
        return self.extended_until_s or (_FIRST_RUNG_SHARE if self.in_rungs else EXPLORE_SHARE) * self.total_s

    def rung_until_s(self, share_of_rungs: float) -> float:
        left_s = self.total_s - self.explore_until_s if self.config.minutes else inf
        return self.explore_until_s + share_of_rungs * left_s * (1 - (1 - _LAST_RUNG_SHARE) / (1 - _FIRST_RUNG_SHARE))

    def trials_that_fit(self, epochs: float, epoch_s: float, now_s: float) -> float:
        fitting = (self.explore_until_s - now_s) * self.trainers / (epoch_s * (epochs + self.scoring_epochs))
        return min(fitting, self.config.trials or inf)

    @property
    def scoring_epochs(self) -> float:
        """What scoring on the held-out images costs, in epochs of training."""
        return SCORING_SHARE * (self.data.images / self.data.size("train") - 1)

    def train_until_s(self, epoch_s: float) -> float:
        """When training must end, to leave time for the report and for the last exports, which run one by one."""
        repair_s = min(_REPAIR_S, self.total_s / 15) if self.config.measure_on.precision == "int8" else 0
        # A file is scored on the CPU, however fast the trainers are.
        on_cpu_s = (self.data.images - self.data.size("train")) * self.slowest_ms / 1000 / self.config.measure_on.batch
        export_s = 1 + repair_s + max(epoch_s * self.scoring_epochs, on_cpu_s)
        return self.total_s - _REPORT_S - min(self.config.finalists, max(2, self.trainers)) * export_s

    def export_until_s(self, now_s: float) -> float:
        """An int8 export stops repairing its file at this time."""
        return min(now_s + max(3 * _REPAIR_S, self.total_s / 40), self.total_s - 2 * _REPORT_S)

    def trial_epochs(self, epoch_s: float, now_s: float) -> float:
        if self.config.trial_epochs or self.total_s == inf:
            return self.config.trial_epochs or TRIAL_EPOCHS
        trainer_s = max(self.explore_until_s - now_s, 1) * self.trainers
        # More time buys both more trials and longer ones. With rungs to correct it, the first can be shorter.
        trials = self.config.trials or (2.3 if self.in_rungs else 1.8) * sqrt(trainer_s)
        each_s = trainer_s / max(trials, self.trainers)
        fitting = max(each_s / epoch_s - self.scoring_epochs, each_s / epoch_s / 2)
        step = self.config.recipe["batch_size"] / self.data.size("train")
        telling = min(_TELLING_STEPS * step, trainer_s / min(trials, _HANDFUL) / epoch_s / 2)
        return _round_down(min(MOST_TRIAL_EPOCHS, max(fitting, telling, _LEAST_TRIAL_STEPS * step)))

    def final_plan(self, epoch_times_s: Sequence[float], now_s: float) -> tuple[float, list[float]]:
        """One length for all finalists, and a deadline for each. They are taken to start in the order given."""
        busy_until, ends = [0.0] * self.trainers, []
        for epoch_s in epoch_times_s:
            trainer = busy_until.index(min(busy_until))
            busy_until[trainer] += epoch_s
            ends.append((trainer, busy_until[trainer]))
        if self.total_s == inf:
            return self.config.final_epochs or FINAL_EPOCHS, [inf] * len(ends)
        left_s = max(self.train_until_s(max(epoch_times_s)) - now_s, 0)
        fitting = min(MOST_FINAL_EPOCHS, _PLANNED_SHARE * left_s / max(busy_until) - self.scoring_epochs)
        epochs = self.config.final_epochs or (floor(fitting) if fitting >= 10 else float(f"{fitting:.2g}"))
        return epochs, [now_s + left_s * end / busy_until[trainer] for trainer, end in ends]
