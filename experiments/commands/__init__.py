"""The commands of the `hrl` script. Each is a module whose function `main` takes the `Config`."""

__all__ = ["COMMANDS"]

COMMANDS = {
    "train": "train a policy and its discriminator, then evaluate it on the test split",
    "evaluate": "evaluate run=DIR, policy=RULE or model=SB3_FILE on the test split",
    "audit": "judge the learned reward of run=DIR",
    "report": "compare runs=GLOB over their seeds",
    "demos": "record demonstrations from the expert, run=DIR, policy=RULE or model=SB3_FILE",
    "inspect": "say what the track files of data.path=P hold",
    "bench": "measure the speed, beside that of the peers",
}
