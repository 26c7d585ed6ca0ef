"""The state machine's decisions, on a simulated clock."""

import pytest

from search_engine.errors import InputError
from search_engine.jobs import Failed
from search_engine.latency.spec import Measured
from search_engine.reports.view import Row, SearchView
from search_engine.search.config import SearchConfig
from search_engine.search.machine import Search
from search_engine.search.pareto import pareto_front
from search_engine.search.records import Candidate, SearchState
from search_engine.strategies import STRATEGIES
from tests.support.simulation import DATA, seconds, simulate


def run(answer=simulate, trainers=2, restart=False, search=None, now=0.0, **settings):
    """Gives the ended search, every task that it asked for, and the time that it took."""
    search, running, asked, saved = search or Search(SearchConfig.parse(settings), DATA), [], [], {}
    while True:
        for task in search.ask(trainers, now):
            others = sorted(end for end, other in running if other.job.kind == "train")
            start = others[-trainers] if task.job.kind == "train" and len(others) >= trainers else now
            running.append((start + seconds(task.job), task))
            asked.append(task)
        if restart:
            saved |= {c.number: c.model_dump_json() for c in search.candidates.take_changed()}
            state = SearchState.model_validate_json(search.snapshot().model_dump_json())
            search = Search(
                SearchConfig.parse(search.config.plain()),
                DATA,
                state,
                map(Candidate.model_validate_json, saved.values()),
            )
        if search.finished:
            return search, asked, now
        running.sort(key=lambda pair: pair[0])
        now, task = running.pop(0)
        for _ in range(2):  # a result may be delivered twice
            search.tell(task.id, answer(task.job), now)


def trials(search):
    return [candidate for candidate in search.candidates if candidate.trial_number]


def recommended(search):
    return search.candidates[search.state.recommended]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_it_trains_exactly_its_trials_each_once_and_the_reference_first(strategy):
    search, asked, _ = run(trials=14, strategy=strategy)
    trained = [task.candidate for task in asked if task.step == "trial"]
    assert len(trained) == len({search.candidates[number].key for number in trained}) == 14
    assert search.candidates[trained[0]].label == "Reference"
    assert search.state.target == search.candidates[1].latency_ms
    assert recommended(search).exported


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_saving_and_restoring_at_every_step_changes_nothing(strategy):
    plain, restarted = (run(trials=12, strategy=strategy, restart=restart)[1] for restart in (False, True))
    assert plain == restarted


@pytest.mark.parametrize(("minutes", "trainers"), [(1, 2), (5, 2), (5, 1), (8, 4)])
def test_it_uses_its_time_and_no_more(minutes, trainers):
    search, _, took_s = run(minutes=minutes, trainers=trainers)
    assert 0.75 * 60 * minutes < took_s < 60 * minutes
    assert len({candidate.trial.epochs for candidate in trials(search)}) == 1
    assert len({search.candidates[number].final.epochs for number in search.state.finalists}) == 1


def test_the_recommended_model_is_the_best_finalist_within_the_target():
    search, _, _ = run(trials=20, reward={"target": 1.5})
    finalists = [search.candidates[number] for number in search.state.finalists]
    assert "Reference" in [finalist.label for finalist in finalists]
    assert all(finalist.confirmed for finalist in finalists)
    fitting = [finalist for finalist in finalists if finalist.latency_ms <= 1.5]
    assert recommended(search) == max(fitting, key=lambda finalist: finalist.final.val.value)
    assert all(trial.latency_ms <= 3 for trial in trials(search))


def test_it_says_so_when_no_finalist_fits_once_measured_again():
    def slower_the_second_time(job):
        again = job.kind == "measure" and job.thorough
        return Measured(samples_ms=[9], runtime_version="1") if again else simulate(job)

    search, _, _ = run(slower_the_second_time, trials=5, reward={"target": 2})
    assert (search.state.phase, search.state.recommended) == ("done", None)
    assert "No finalist can be recommended within 2 ms" in search.state.message


def test_the_front_within_the_target_is_timed_again():
    search = run(trials=30, finalists=1)[0]
    front = pareto_front(list(filter(search.fits, trials(search))), search.cost, lambda c: c.trial.val.value)
    assert len(front) > 1 and all(member.confirmed for member in front)


def test_an_unreachable_target_is_told_before_any_training():
    search, asked, _ = run(reward={"target": 0.01})
    low, high = search.state.reachable
    assert {task.step for task in asked} == {"measure"}
    assert search.state.phase == "failed"
    assert f"from {low:.3g} ms to {high:.3g} ms" in search.state.message


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_barely_reachable_target_still_gets_a_model(strategy):
    low = run(reward={"target": 0.01})[0].state.reachable[0]
    search, _, _ = run(trials=4, strategy=strategy, reward={"target": low * 1.01})
    assert recommended(search).latency_ms <= low * 1.01


def test_macs_can_be_the_cost():
    search, _, _ = run(trials=10, reward={"cost": "macs", "target": 1e6})
    assert recommended(search).macs <= 1e6


def test_failed_trials_count_and_the_search_goes_on():
    def fails_at_low_resolution(job):
        return (
            Failed(reason="diverged") if job.kind == "train" and job.architecture.resolution[0] < 24 else simulate(job)
        )

    search, _, _ = run(fails_at_low_resolution, trials=12, strategy="random")
    assert len(trials(search)) == 12 and any(trial.error == "diverged" for trial in trials(search))
    assert not recommended(search).error


def test_a_search_whose_trainings_all_fail_ends_early_with_the_reason():
    search, _, _ = run(lambda job: Failed(reason="disk full") if job.kind == "train" else simulate(job), trials=500)
    assert search.state.phase == "failed" and "disk full" in search.state.message
    assert len(trials(search)) < 12


def test_a_space_smaller_than_the_trials_is_used_up():
    # With one layer that changes the width, both skips build the same network.
    space = {"resolutions": [[8, 8]], "stages": [{"widths": [16, 8, 24], "skips": ["identity", "none"]}]}
    search, _, _ = run(space=space, trials=50)
    assert len(trials(search)) == 3 and recommended(search).exported


@pytest.mark.parametrize(
    ("settings", "field"),
    [
        ({"strategy": "x"}, "strategy"),
        ({"space": "x"}, "space"),
        ({"space": {"resolutions": [[8, 8]], "stages": [{"widths": [0]}]}}, "space.stages.0.widths.0"),
        ({"minutes": float("nan")}, "minutes"),
        ({"reward": {"target": 0}}, "reward.target"),
        ({"minuts": 3}, "minuts"),
    ],
)
def test_bad_settings_name_their_field(settings, field):
    with pytest.raises(InputError) as caught:
        SearchConfig.parse(settings)
    assert list(caught.value.by_field()) == [field]


def test_the_front_holds_only_unbeaten_points():
    points = [(3, 0.9), (1, 0.5), (1, 0.6), (2, 0.6), (2.5, 0.7), (4, 0.8)]
    assert pareto_front(points, lambda p: p[0], lambda p: p[1]) == [(1, 0.6), (2.5, 0.7), (3, 0.9)]


def test_the_best_stock_backbone_that_fits_is_trained_and_exported_first():
    search, asked, _ = run(space="pretrained", trials=6, reward={"target": 120})
    first, *_ = (task for task in asked if task.step == "trial")
    baseline = search.candidates[first.candidate]
    assert (baseline.label, first.job.pretrained) == ("mobilenet-v3-large at 160×160", "mobilenet-v3-large")
    steps = [task.step for task in asked]
    assert steps.index("export") < steps.index("final") and baseline.number in search.state.finalists


def test_without_the_weights_it_offers_a_space_that_needs_none():
    search, _, _ = run(
        lambda job: Failed(reason="No weights.") if job.kind == "pace" else simulate(job), space="pretrained"
    )
    assert search.state.other_space == "compact" and "No weights. The space compact" in search.state.message


def test_a_file_that_lost_accuracy_is_never_recommended():
    plain = run(trials=8, measure_on={"precision": "int8"})[0]

    def spoils_the_best(job):
        spoilt = job.kind == "export" and job.architecture == recommended(plain).architecture
        return simulate(job).replace(faithful=False) if spoilt else simulate(job)

    search = run(spoils_the_best, trials=8, measure_on={"precision": "int8"})[0]
    assert recommended(search).exported.faithful and search.state.recommended != plain.state.recommended


def test_the_controllers_probabilities_are_kept_for_the_page():
    search, _, _ = run(trials=10, strategy="ppo")
    assert [len(chances) for chances in search.state.probabilities] == [
        len(d.options) for d in search.setup.space.decisions
    ]
    assert all(sum(chances) == pytest.approx(1) for chances in search.state.probabilities)


def test_a_search_goes_on_when_its_share_of_the_trainers_shrinks():
    search = Search(SearchConfig(trials=9, strategy="random"), DATA)
    while len(search.candidates.open("trial")) < 4 or search.candidates.open("measure"):
        for task in search.ask(4, 0):
            if task.step != "trial":
                search.tell(task.id, simulate(task.job), 0)
    assert search.ask(1, 0) == []


def test_a_single_trial_goes_to_a_network_within_the_target():
    assert recommended(run(trials=1, reward={"target": 1})[0]).latency_ms <= 1


def test_a_budget_that_is_gone_before_training_is_said_to_be():
    search = Search(SearchConfig(minutes=1), DATA)
    while tasks := search.ask(2, 70):
        for task in tasks:
            search.tell(task.id, simulate(task.job), 70)
    assert "leaves no time to train" in search.state.message and not trials(search)


def test_among_equally_accurate_finalists_the_lowest_loss_wins():
    def all_right(job):
        result = simulate(job)
        if result.kind == "train":
            return result.replace(val={"correct": 4, "total": 4, "loss": 1 / result.epoch_s})
        return result

    search = run(all_right, trials=8, strategy="random")[0]
    fitting = [c for c in map(search.candidates.__getitem__, search.state.finalists) if search.fits(c)]
    assert len(fitting) > 1 and recommended(search).final.val.loss == min(c.final.val.loss for c in fitting)


def test_a_repaired_file_is_judged_and_reported_by_its_own_figures():
    def repairs(job):
        result = simulate(job)
        slower = {"measured": {"samples_ms": [0.1], "runtime_version": "1"}, "test": {"correct": 1, "total": 8}}
        return result.replace(repairs=["Left in float"], **slower) if job.kind == "export" else result

    search = run(repairs, trials=1)[0]
    view = SearchView(search.config, search.state, list(map(Row.of, search.candidates)))
    assert "12.5% test accuracy" in view.conclusion() and "at 7 ms" in view.conclusion()
    assert "takes 7 ms" in run(repairs, trials=1, reward={"target": 3})[0].state.message


def test_an_enormous_network_is_never_built():
    search, asked, _ = run(space={"resolutions": [[8, 8]], "stages": [{"widths": [4000], "layers": [4]}]})
    assert not asked and "the limit is 150,000,000" in search.state.message
