# What `make results-options` runs for options.md. experiments/benchmarks/results.py explains the keys.
seeds: [0, 1, 2]
rows_are: options
tables:
  rooms:
    overrides: &rooms experiment=rooms report=false
    columns: [option_boundary_f1, option_accuracy]
    rows:
      - {name: "**latent**"}
  driving:
    overrides: &main >-
      data.path=DR_USA_Roundabout_FT data.train=[0,1,2,3,5,6,7,8,9,10,11,12,13] data.val=[14,15]
      data.test=[16,17,18,19,20,21,22,23,24,25] report=false trajectories=false
    columns: [arrival_rate, collision_rate, rwse_10s_all_m, accel_jsd]
    rows:
      - {name: "**a vocabulary**", overrides: planner=vocabulary}
  steering:
    overrides: *main
    columns: [arrival_rate, collision_rate, offroad_rate, ade_5s_m]
    seeds: [0]
    rows:
      - {name: a vocabulary, with: experiment=steering, overrides: planner=vocabulary}
  freeway:
    overrides: env.workers=0 report=false
    columns: [normalized_score]
    seeds: [0]
    rows:
      - {name: a vocabulary, with: experiment=freeway_adversarial, overrides: planner=vocabulary}
