"""Which config keys say how a command is run, as against what it runs."""

# They change no result, so they do not set runs apart and may differ on resuming.
INCIDENTAL = (
    *("out", "threads", "device", "report", "video", "output", "resume", "trust"),
    *("runs", "against", "audit", "bench", "imitation_python"),
    *("train.save_every", "env.workers", "env.save_frames"),
)

# They name files or folders, which are made absolute.
PATHS = (
    *("out", "run", "model", "demos", "audit.demos"),
    *("data.path", "data.map", "data.columns", "discriminator.run"),
)
