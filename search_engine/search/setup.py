"""A search's fixed parts, and the jobs that follow from them."""

from itertools import chain

from search_engine.architecture.spec import Architecture
from search_engine.datasets.dataset import DatasetInfo
from search_engine.detection.design import fit_to_data, input_sizes
from search_engine.export.spec import ExportJob
from search_engine.latency.spec import MeasureJob
from search_engine.search.config import SearchConfig
from search_engine.search.records import Candidate
from search_engine.spaces.base import Choices
from search_engine.spaces.builtin import Space, builtin_space
from search_engine.training.recipes import make_recipe
from search_engine.training.spec import FurtherTraining, Teacher, Trained, TrainJob


def space_for(name: str, data: DatasetInfo) -> Space:
    """A built-in space, with inputs that suit the data and its task."""
    space = builtin_space(name, data.resolution)
    return space.replace(resolutions=sizes) if (sizes := input_sizes(data)) else space


class Setup:
    def __init__(self, config: SearchConfig, data: DatasetInfo) -> None:
        self.data = data
        self.space = space_for(config.space, data) if isinstance(config.space, str) else config.space
        self.recipe = make_recipe(config.recipe, data, pretrained=bool(self.space.presets))
        # Written out, so that later changes to the defaults leave a stored search alone.
        self.config = config.replace(space=self.space, recipe=self.recipe.plain())

    def architecture(self, choices: Choices) -> Architecture:
        classifier = self.space.architecture(choices, self.data.channels, max(2, len(self.data.classes)))
        return fit_to_data(classifier, self.data, self.config.anchors)

    def one_block_networks(self) -> list[Choices]:
        """The reference with each of the other blocks in every stage that allows it.

        Which block is best depends on the hardware, and a search that moves a few choices at a time is slow to cross
        from one to another.
        """
        reference, decisions = self.space.reference.choices, self.space.decisions
        blocks = [[option.block for option in d.options] if d.name == "operation" else [] for d in decisions]
        networks = (
            tuple(
                names.index(block) if block in names and names[own] != block else own
                for names, own in zip(blocks, reference, strict=True)
            )
            for block in dict.fromkeys(chain(*blocks))
        )
        return [choices for choices in networks if choices != reference] if self.config.strategy == "auto" else []

    def measurement(self, candidate: Candidate, thorough: bool = False) -> MeasureJob:
        return MeasureJob(architecture=candidate.architecture, target=self.config.measure_on, thorough=thorough)

    def training(self, candidate: Candidate, epochs: float, rung: int = -1) -> TrainJob:
        """Goes on from one of the candidate's rungs, if it has had a trial."""
        return TrainJob(
            architecture=candidate.architecture,
            data=self.data,
            recipe=self.recipe,
            epochs=epochs,
            seed=self.config.seed + len(candidate.rungs),
            parent=(candidate.rungs[rung].weights if candidate.trial else None)
            or candidate.start_weights
            or self.config.backbone_weights,
            pretrained=self.space.pretrained(candidate.choices),
        )

    def further_training(
        self, candidate: Candidate, so_far: Trained | None, asked: FurtherTraining, teacher: Teacher | None
    ) -> TrainJob:
        job = self.training(candidate, asked.epochs)
        return job.replace(
            recipe=make_recipe(asked.recipe, self.data, bool(job.pretrained)) if asked.recipe else self.recipe,
            seed=asked.seed,
            parent=so_far.weights if so_far and so_far.weights and not asked.afresh else None,
            teacher=teacher,
            checks=asked.checks,
        )

    def export(self, candidate: Candidate, trained: Trained) -> ExportJob:
        """The file that the search's latencies are of. It is scored and timed on the CPU of whoever makes it."""
        target = self.config.measure_on
        return ExportJob(
            architecture=candidate.architecture,
            data=self.data,
            trained=trained,
            target=target.on_cpu,
            latency_ms=candidate.cost("latency_ms") if target == target.on_cpu else None,
        )
