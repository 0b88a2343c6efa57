# What `make results-continuous` runs for continuous.md. experiments/benchmarks/results.py explains the keys.
seeds: [0, 1, 2]
rows_are: method
tables:
  hopper:
    overrides: experiment=continuous env.id=Hopper-v4 demos=Hopper-v4.npz demo_stride=20 report=false
    columns: &columns [normalized_score, return_mean]
    rows: &rows
      - {name: "**Discriminator-Actor-Critic**"}
      - {name: cloning, overrides: train.rounds=0 cloning.steps=1000}
      - {name: a constant reward, overrides: discriminator=constant discriminator.value=1, seeds: [0]}
      - {name: "`imitation`'s GAIL", imitation_seconds: 450, seeds: [0]}
  half_cheetah:
    overrides: >-
      experiment=continuous env.id=HalfCheetah-v4 demos=HalfCheetah-v4.npz demo_stride=20 report=false
    columns: *columns
    rows: *rows
  ant:
    overrides: experiment=continuous env.id=Ant-v4 demos=Ant-v4.npz demo_stride=20 report=false
    columns: *columns
    rows: *rows
