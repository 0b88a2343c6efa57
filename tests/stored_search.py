import shutil
from pathlib import Path

import pytest


def stored_search(name, drawn):
    """A search as release 1.1.0 wrote it, with its stored run `name` as the first trial."""
    optuna = pytest.importorskip("optuna", reason="needs the extra `search`")
    shutil.unpack_archive(Path(__file__).parent / f"fixtures/runs_2/{name}.zip", "out")
    Path("out/run").rename("out/0")
    log = optuna.storages.JournalStorage(
        optuna.storages.journal.JournalFileBackend("out/study.log")
    )
    study = optuna.create_study(storage=log, study_name="hrl", direction="maximize")
    study.set_user_attr("search", {"space": ["seed=0,1"], "seed": "0", "train.rounds": "1"})
    trial = study.ask()
    trial.suggest_categorical("seed", ["0", "1"])
    trial.set_user_attr("hrl", {"number": 0, "overrides": [drawn]})
    study.tell(trial, -1e9)
    with Path("out/study.log").open("a") as stream:
        stream.write('{"op_code":4,"wor')
    words = Path("out/command.txt").read_text().split()[1:]
    words.remove("train.rounds=1")  # these two stand for defaults that have changed since
    words.remove("learner.n_steps=4")
    return ["search", *words, "seed=0,1", "test=false", "resume=true", "out=out"]
