"""What every phase of a search works on."""

from collections.abc import Iterable
from math import inf
from statistics import median

from search_engine.architecture.cost import MAX_PARAMS
from search_engine.search.budget import training_work
from search_engine.search.ledger import Ledger
from search_engine.search.records import Candidate, SearchState
from search_engine.search.setup import Setup
from search_engine.strategies.reward import Reward

# A network that costs more than this many targets is timed but not trained: it is too far out to steer by.
CEILING = 2.0
# A finalist counts as much cheaper than another at this share of its cost.
MUCH_CHEAPER = 0.4


class Context:
    def __init__(self, setup: Setup, state: SearchState, candidates: Iterable[Candidate]) -> None:
        self.setup, self.config, self.state = setup, setup.config, state
        self.candidates = Ledger(state, candidates)

    @property
    def reward(self) -> Reward:
        return self.config.reward.model_copy(update={"target": self.state.target})

    @property
    def reference(self) -> Candidate:
        return self.candidates[1]

    @property
    def reach(self) -> float:
        """How many targets up the front matters. A user who gives no target is shown the whole trade-off."""
        return CEILING if not self.config.reward.target and self.config.strategy == "auto" else 1

    def cost(self, candidate: Candidate) -> float:
        return candidate.cost(self.config.reward.cost)

    def fits(self, candidate: Candidate, targets: float = 1) -> bool:
        return self.cost(candidate) <= targets * (self.state.target or inf) and self.small_enough(candidate)

    def small_enough(self, candidate: Candidate) -> bool:
        file = candidate.exported
        return (file.size_bytes / 1e6 if file else self.config.file_mb(candidate.params)) <= (
            self.config.max_file_mb or inf
        )

    def settle_target(self) -> float:
        """The user's, or else the reference network's latest cost."""
        self.state.target = self.config.reward.target or self.cost(self.reference)
        return self.state.target

    def epoch_s(self, candidate: Candidate) -> float:
        """As its trial ran, or as the latest trials suggest."""
        if candidate.trial:
            return candidate.trial.epoch_s
        latest = [c for c in self.candidates if c.trial][-9:]
        paces = [self.epoch_s(c) / training_work(c.architecture) for c in latest]
        return training_work(candidate.architecture) * median(paces or [self.state.seconds_per_work or 0])

    def measure(self, candidate: Candidate, thorough: bool = False) -> None:
        if candidate.params > MAX_PARAMS:
            self.candidates.update(
                candidate, error=f"It has {candidate.params:,} parameters; the limit is {MAX_PARAMS:,}."
            )
        else:
            self.candidates.start("measure", candidate, self.setup.measurement(candidate, thorough))

    def end(self, failure: str = "") -> None:
        self.state.phase = "failed" if failure else "done"
        self.state.message = failure or self.state.message
        self.state.open_tasks.clear()
