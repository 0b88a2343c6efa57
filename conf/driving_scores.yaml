# What the envs of driving share: the observer, the reward, and the weights of a validation's score.
observer:
  motion: ${smooth}
arrival_reward: 0
collision_reward: -500
select:
  arrival_rate: 1
  at_fault_collision_rate: -1
  rwse_10s_all_m: -0.02
