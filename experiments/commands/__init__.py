"""The commands of the `hrl` script. Each is a module whose function `main` takes the `Config`.

The exception is `search`, which launches trainings, and so is in `experiments.cli.search`.
"""

__all__ = ["COMMANDS"]

COMMANDS = {
    "train": "train a policy and its discriminator, then evaluate it on the test split",
    "search": "tune the keys that are given as sweeps on validation, and test the best trial",
    "evaluate": "evaluate run=DIR, policy=RULE or model=SB3_FILE on the test split",
    "replay": "play any episodes of the test of run=DIR, beside another run or with a change",
    "audit": "judge the learned reward of run=DIR, or your own of audit.reward=",
    "report": "compare runs=GLOB over their seeds",
    "demos": "record demonstrations from the expert, run=DIR, policy=RULE or model=SB3_FILE",
    "export": "write the policy of run=DIR as an ONNX graph",
    "inspect": "say what the track files of data.path=P or the demonstrations of demos=P hold",
    "bench": "measure the speed, beside that of the peers",
}
