# What `make results-options` runs for options.md. experiments/benchmarks/results.py explains the keys.
seeds: [0, 1, 2]
rows_are: options
tables:
  rooms:
    overrides: &rooms experiment=rooms report=false
    columns: [option_boundary_f1, option_accuracy]
    rows:
      - {name: "**latent**"}
  rooms_transfer:
    overrides: report=false
    columns: &sparse [kiloticks_to_solve, solved, success_rate]
    rows:
      - {name: "**latent**", overrides: experiment=rooms_transfer, options_of: [*rooms]}
      - name: none, flat PPO
        overrides: >-
          experiment=rooms_transfer planner=flat learner.n_steps=16 learner.n_epochs=4
          learner.ent_coef=0.03 learner.gamma=0.99 learner.gae_lambda=0.95 train.rounds=200
          train.validate_every=4
      - name: action repeat
        overrides: >-
          experiment=rooms_transfer planner=repeat planner.ticks=[1,3] learner.n_steps=16
          learner.gamma=0.99 learner.gae_lambda=0.95 train.rounds=120
  minigrid_transfer:
    overrides: report=false env.val_episodes=32 env.test_episodes=100
    columns: *sparse
    seeds: [0, 1, 2, 3, 4, 5]
    rows:
      - name: "**latent**, and the single actions"
        overrides: experiment=minigrid_transfer
        options_of: [experiment=minigrid report=false]
      - name: none, flat PPO
        overrides: >-
          experiment=minigrid_transfer planner=flat learner.clip_range=0.2 train.rounds=160
          train.validate_every=6
      - name: action repeat
        overrides: >-
          experiment=minigrid_transfer planner=repeat planner.ticks=[1,3]
          learner.learning_rate=1e-3 train.rounds=80 train.validate_every=3
  driving:
    overrides: &main >-
      data.path=DR_USA_Roundabout_FT data.train=[0,1,2,3,5,6,7,8,9,10,11,12,13] data.val=[14,15]
      data.test=[16,17,18,19,20,21,22,23,24,25] report=false trajectories=false
    columns: [arrival_rate, collision_rate, rwse_10s_all_m]
    rows:
      - {name: "**a vocabulary**", overrides: planner=vocabulary}
  steering:
    overrides: *main
    columns: [arrival_rate, collision_rate, offroad_rate, ade_5s_m]
    seeds: [0]
    rows:
      - {name: a vocabulary, overrides: experiment=steering planner=vocabulary}
  freeway:
    overrides: env.workers=0 report=false
    columns: [normalized_score]
    seeds: [0]
    rows:
      - {name: a vocabulary, overrides: experiment=freeway_adversarial planner=vocabulary}
