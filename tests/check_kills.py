"""Kills trainings at random moments, resumes them, and compares them with one that ran through.

python tests/check_kills.py [KILLS]
"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

TRAIN = (
    "train experiment=smoke threads=1 report=false train.rounds=12 train.validate_every=4 "
    "train.save_every=1 resume=true"
)


def start(out):
    command = [sys.executable, "-m", "experiments", *TRAIN.split(), f"out={out}"]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def under_way(out):
    """A training that has got past its imports and its cloning, which write nothing."""
    process = start(out)
    while process.poll() is None and not any(out.glob("config.*")):
        time.sleep(0.002)
    return process


def ending(out):
    files = [torch.load(out / f"checkpoints/{name}.pt") for name in ("best", "last")]
    parts = [file[part] for file in files for part in ("policy", "discriminator")]
    weights = [tensor.tolist() for part in parts for tensor in part.values()]
    return weights, (out / "metrics.json").read_text()


def main(kills):
    rng, equal, done = random.Random(0), 0, 0
    with tempfile.TemporaryDirectory() as folder:
        whole = Path(folder, "whole")
        process, began = under_way(whole), time.time()
        assert process.wait() == 0
        seconds = (whole / "metrics.json").stat().st_mtime - began
        while done < kills:
            out = Path(tempfile.mkdtemp(dir=folder))
            process = under_way(out)
            time.sleep(rng.uniform(0, seconds))
            process.kill()
            if process.wait() == 0 or (out / "metrics.json").exists():
                continue  # too late
            left = sorted(file.name for file in out.glob("checkpoints/*"))
            same = start(out).wait() == 0 and ending(out) == ending(whole)
            equal, done = equal + same, done + 1
            print("equal" if same else "DIFFERENT", "from", *left, flush=True)
    print(f"{equal} of {kills} resumed runs equal the uninterrupted one")
    return equal != kills


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 20))
