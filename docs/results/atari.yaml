# What `make results-atari` runs for atari.md. experiments/benchmarks/results.py explains the keys.
seeds: [0]
rows_are: method
tables:
  pong:
    overrides: env.workers=0 report=false
    columns: &columns [normalized_score, return_mean, expert_return_mean]
    rows:
      - {name: "**cloning, then adversarial rounds**", overrides: experiment=pong}
  freeway:
    overrides: env.workers=0 report=false
    columns: *columns
    rows:
      - {name: "**cloning, then adversarial rounds**", overrides: experiment=freeway}
      - {name: "**adversarial training alone**", overrides: experiment=freeway_adversarial}
      - name: "that, with a constant reward"
        overrides: experiment=freeway_adversarial discriminator=constant
      - {name: always UP, overrides: experiment=freeway policy=hold}
