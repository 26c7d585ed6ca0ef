"""MnasNet's controller: an LSTM with a softmax for each decision, trained by proximal policy optimisation."""

import base64
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from search_engine.strategies.base import Choices, History, Problem, Strategy
from search_engine.training.checkpoints import flatten_state, load_state

HIDDEN, EMBEDDING = 100, 32
# The paper's 20 samples an update, rate 0.00035 and entropy weight 0.00001 were set for 8,000 samples.
BATCH, PASSES, CLIP = 8, 4, 0.2
LEARNING_RATE, ENTROPY_WEIGHT = 0.002, 0.1
BASELINE_DECAY = 0.95
_PROBABILITY_SAMPLES = 512


class Controller(nn.Module):
    def __init__(self, option_counts: tuple[int, ...], rng: np.random.Generator) -> None:
        super().__init__()
        self.cell = nn.LSTMCell(EMBEDDING, HIDDEN)
        self.heads = nn.ModuleList(nn.Linear(HIDDEN, count) for count in option_counts)
        self.embeddings = nn.ModuleList(nn.Embedding(count, EMBEDDING) for count in option_counts)
        with torch.no_grad():
            for parameter in self.parameters():
                parameter.copy_(torch.from_numpy(rng.uniform(-0.1, 0.1, parameter.shape)))

    def forward(self, scores: Tensor, sample: bool) -> tuple[Tensor, Tensor, Tensor]:
        """Choices, their log-probability and the entropy, for each row.

        `scores` holds the choices to score, or with `sample`, uniform numbers that pick them.
        """
        token, memory = torch.zeros(len(scores), EMBEDDING), None
        picked, log_probability, entropy = [], torch.zeros(len(scores)), torch.zeros(len(scores))
        for column, head, embedding in zip(scores.T, self.heads, self.embeddings, strict=True):
            memory = self.cell(token, memory)
            logs = head(memory[0]).log_softmax(1)
            choice = (logs.exp().cumsum(1)[:, :-1] < column[:, None]).sum(1) if sample else column
            log_probability = log_probability + logs.gather(1, choice[:, None])[:, 0]
            entropy = entropy - (logs.exp() * logs).sum(1)
            picked.append(choice)
            token = embedding(choice)
        return torch.stack(picked, 1), log_probability, entropy


class Ppo(Strategy):
    def __init__(self, problem: Problem, seed: int) -> None:
        super().__init__(problem, seed)
        torch.set_num_threads(1)  # the tensors are tiny, and the other cores are training
        self._controller = Controller(problem.option_counts, np.random.default_rng(seed))
        self._optimizer = torch.optim.Adam(self._controller.parameters(), LEARNING_RATE)
        self._batch: list[tuple[Choices, float, float | None]] = []
        self._baseline: float | None = None

    def propose(self, history: History) -> Choices:
        draws = torch.from_numpy(self.generator().random((1, len(self.problem.option_counts))))
        with torch.no_grad():
            return tuple(self._controller(draws, sample=True)[0][0].tolist())

    def observe(self, choices: Choices, cost: float, accuracy: float | None) -> None:
        self._batch.append((choices, cost, accuracy))
        if len(self._batch) == BATCH:
            self._update()
            self._batch = []

    def _advantages(self) -> Tensor:
        # An untrained network counts as no more accurate than the worst beside it; its cost then sets it back.
        worst = min((accuracy for *_, accuracy in self._batch if accuracy is not None), default=None)
        stand_in = worst if worst is not None else self._baseline or 0.5
        rewards = np.array(
            [self.problem.reward.value(stand_in if a is None else a, cost) for _, cost, a in self._batch]
        )
        mean = float(rewards.mean())
        kept = BASELINE_DECAY**BATCH
        self._baseline = mean if self._baseline is None else kept * self._baseline + (1 - kept) * mean
        # Rewards differ in their second or third digit, and by other amounts on each dataset.
        advantages = rewards - self._baseline
        return torch.from_numpy(advantages / (np.sqrt(np.mean(advantages**2)) + 1e-8)).float()

    def _update(self) -> None:
        choices, advantages = torch.tensor([sample[0] for sample in self._batch]), self._advantages()
        before = None
        for _ in range(PASSES):
            _, log_probability, entropy = self._controller(choices, sample=False)
            before = log_probability.detach() if before is None else before
            ratio = (log_probability - before).exp()
            gain = torch.minimum(ratio * advantages, ratio.clamp(1 - CLIP, 1 + CLIP) * advantages)
            self._optimizer.zero_grad()
            (-(gain + ENTROPY_WEIGHT * entropy).mean()).backward()
            self._optimizer.step()

    def probabilities(self) -> list[list[float]]:
        # Each decision depends on those before it, so its overall chances are counted from samples.
        counts = self.problem.option_counts
        draws = torch.from_numpy(np.random.default_rng(0).random((_PROBABILITY_SAMPLES, len(counts))))
        with torch.no_grad():
            columns = self._controller(draws, sample=True)[0].T
        return [
            (column.bincount(minlength=n) / len(column)).tolist() for column, n in zip(columns, counts, strict=True)
        ]

    def state(self) -> dict[str, Any]:
        tensors = flatten_state(self._controller, [self._optimizer])
        return {
            **super().state(),
            "tensors": base64.b64encode(safetensors.torch.save(tensors)).decode(),
            "batch": [[list(choices), cost, accuracy] for choices, cost, accuracy in self._batch],
            "baseline": self._baseline,
        }

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        load_state(safetensors.torch.load(base64.b64decode(state["tensors"])), self._controller, [self._optimizer])
        self._batch = [(tuple(choices), cost, accuracy) for choices, cost, accuracy in state["batch"]]
        self._baseline = state["baseline"]
