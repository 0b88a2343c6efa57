# What `make results-steering` runs for steering.md. experiments/benchmarks/results.py explains the keys.
seeds: [0, 1, 2]
tables:
  main:
    overrides: >-
      data.path=DR_USA_Roundabout_FT data.train=[0,1,2,3,5,6,7,8,9,10,11,12,13] data.val=[14,15]
      data.test=[16,17,18,19,20,21,22,23,24,25] report=false trajectories=false
    columns:
      - collision_rate
      - offroad_rate
      - arrival_rate
      - told_apart
      - accel_w1_mps2
      - jerk_w1_mps3
      - lateral_accel_w1_mps2
      - ade_5s_m
    leads: [arrival_rate, ade_5s_m]
    rows:
      - &learned {name: "**learned**", overrides: experiment=steering}
      - &rule {name: the rule, overrides: experiment=steering policy=lane_follower}
      - &cloning {name: cloning, overrides: experiment=steering_bc}
      - &flat {name: flat GAIL, overrides: experiment=steering_gail, seeds: [0]}
      - &expert {name: the expert, overrides: experiment=steering policy=expert}
  GL:
    overrides: >-
      data.path=DR_USA_Intersection_GL data.train=[0,1,2,3,4] data.val=[5] data.test=[6,7]
      report=false trajectories=false
    columns: &columns [arrival_rate, collision_rate, offroad_rate, ade_5s_m, lane_offset_jsd, nearest_distance_jsd]
    rows:
      - *learned
      - name: the rule
        overrides: >-
          experiment=steering policy=lane_follower policy.lateral_mps2=3.6 policy.line_mps=4.7
          policy.headway_s=0.7 policy.accel_mps2=0.6
      - *cloning
      - *flat
      - *expert
  unseen:
    overrides: >-
      data.path=[DR_USA_Roundabout_FT,DR_USA_Intersection_EP0,DR_USA_Intersection_GL,DR_USA_Roundabout_SR]
      data.train=[[0,1,2,3,5,6,7,8,9,10,11,12,13],[0,1,2,3],[0,1,2,3,4],[]]
      data.val=[[14,15],[4],[5],[]] data.test=[[],[],[],[4,5]] report=false trajectories=false
    columns: *columns
    rows: [*learned, *rule, *cloning, *flat, *expert]
  synthetic:
    overrides: report=false trajectories=false
    columns: [arrival_rate, collision_rate, offroad_rate, ade_5s_m, lane_changes, human_lane_changes]
    seeds: [0]
    rows: [*learned, *rule]
