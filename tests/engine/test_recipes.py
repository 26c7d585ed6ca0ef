import pytest
import torch

from search_engine.jobs import run_job
from search_engine.search.config import SearchConfig
from search_engine.training.augment import augment, mix_up
from search_engine.training.auto_augment import CHANGES
from search_engine.training.optimizers import TensorFlowRmsProp, WeightAverage
from search_engine.training.recipes import PAPER_RECIPES, Recipe, make_recipe
from search_engine.training.spec import Teacher, TrainJob
from search_engine.workplace import Workplace
from tests.engine.test_training import SMALL, same_weights, stopped_and_resumed
from tests.support.simulation import DATA


def test_mnasnets_schedule_is_the_papers_at_its_length():
    recipe = make_recipe({"preset": "mnasnet", "batch_size": 4096}, DATA, pretrained=False)
    rates = [recipe.learning_rate * recipe.rate_factor(epoch / 350) for epoch in (2.5, 5, 25)]
    assert rates == pytest.approx([0.128, 0.256 * 0.97**2, 0.256 * 0.97**10])


def test_genets_schedule_is_a_cosine():
    recipe = make_recipe({"preset": "genet", "batch_size": 256, "warmup": 0}, DATA, pretrained=False)
    assert [recipe.learning_rate * recipe.rate_factor(at) for at in (0, 1 / 3, 1)] == pytest.approx([0.1, 0.075, 0])


def test_one_changed_setting_leaves_the_datas_defaults():
    asked = SearchConfig.parse({"recipe": {"mixup": 0.2}}).recipe
    assert make_recipe(asked, DATA, pretrained=True) == make_recipe({}, DATA, pretrained=True).replace(mixup=0.2)


def test_rmsprop_is_tensorflows():
    weight = torch.zeros(1, requires_grad=True)
    optimizer, weight.grad = TensorFlowRmsProp([{"params": [weight], "weight_decay": 0}], lr=0.5), torch.tensor([2.0])
    optimizer.step()
    assert weight.item() == pytest.approx(-0.5 * 2 / (0.9 * 1 + 0.1 * 4 + 0.001) ** 0.5)


def test_the_average_replaces_the_last_weights():
    module = torch.nn.Linear(1, 1).requires_grad_(False)
    average = WeightAverage(module, decay=0.2)
    for value in (0, 10):
        module.weight.fill_(value)
        average.step()
    average.apply()
    assert module.weight.item() == pytest.approx(8)


@pytest.mark.parametrize("name", CHANGES)
def test_each_automatic_change_alters_the_image(name):
    images = 40 + 150 * torch.rand(2, 3, 12, 16)
    changed = CHANGES[name](images.clone(), torch.full((2, 1, 1, 1), 0.8))
    assert changed.shape == images.shape and (changed - images).abs().mean() > 1


def test_mixup_blends_images_and_targets_alike():
    images, targets = mix_up(torch.eye(4).view(4, 4, 1, 1), torch.eye(4), alpha=4)
    assert torch.equal(images.flatten(1), targets) and targets.max() < 1


def test_erasing_covers_part_of_its_share_of_the_images():
    torch.manual_seed(0)
    covered = (
        (augment(torch.zeros(400, 16, 16, 3, dtype=torch.uint8), (16, 16), Recipe(erase=0.25)) > 0)
        .float()
        .mean((1, 2, 3))
    )
    assert 70 < (covered > 0).sum() < 130 and covered.max() < 0.4


@pytest.mark.parametrize("name", PAPER_RECIPES)
def test_the_papers_recipes_learn_and_resume_exactly(name, shapes_info, store):
    recipe = make_recipe({"preset": name, "learning_rate": 0.03}, shapes_info, pretrained=False)
    job = TrainJob(architecture=SMALL, data=shapes_info, recipe=recipe, epochs=15, checks=3)
    whole = run_job(job, Workplace(store, "whole"))
    assert whole.val.value > 0.8 and len(whole.curves.val_accuracy) == 3
    assert same_weights(store, whole, stopped_and_resumed(job, store)[0])


def test_a_student_learns_from_its_teacher_alone(shapes_info, store):
    recipe = make_recipe({"distillation": 1}, shapes_info, pretrained=False)
    job = TrainJob(architecture=SMALL, data=shapes_info, recipe=recipe, epochs=10)
    scores = []
    for epochs in (10, 0.01):
        teacher = job.replace(architecture=SMALL.replace(resolution=(16, 16)), epochs=epochs)
        weights = run_job(teacher, Workplace(store, f"teacher {epochs}")).weights
        student = job.replace(teacher=Teacher(architecture=teacher.architecture, weights=weights))
        scores.append(run_job(student, Workplace(store, f"student {epochs}")).val.value)
    assert scores[0] > 0.9 and scores[1] < 0.7
