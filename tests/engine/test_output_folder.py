"""What the folder of `archscout search` keeps."""

from search_engine.jobs import Failed
from search_engine.local.folder import OutputFolder, Saved
from tests.engine.test_search import run
from tests.support.simulation import DATA, simulate


def test_a_finalist_that_has_no_bundle_keeps_its_weights(tmp_path):
    folder = OutputFolder(tmp_path)

    def answer(job):
        if job.kind == "export":
            return Failed(reason="It cannot be exported.")
        if job.kind != "train":
            return simulate(job)
        with folder.store.writing(name := f"jobs/{len(list(folder.store.names()))}/1/weights") as path:
            path.touch()
        return simulate(job).replace(weights=name)

    search = run(answer, trials=4, finalists=2, strategy="random")[0]
    config, state, candidates = search.config, search.snapshot(), list(search.candidates)
    folder.save(
        Saved(asked=config, data_stamp="", config=config, data=DATA, state=state, candidates=candidates, elapsed_s=0)
    )
    kept = {search.candidates[number].trained.weights for number in state.finalists}
    assert state.phase == "done" and kept and set(folder.store.names("jobs")) == kept
