defaults:
  - /atari_schema@_here_
  - _self_

_target_: experiments.tasks.AtariTask
game: pong
preset: deepmind  # or dreamer
num_envs: 16
workers: 2  # processes that the envs run in; 0 for this one
max_ticks: 108000  # of a tested episode; max_frames usually ends it first
expert: null  # a flat policy, as {_target_: ...}; by default the game's own, if it has one
demo_episodes: 16
demo_sticky: 0.03  # sticky actions while demonstrations are recorded, so that they show recoveries
val_episodes: 4
test_episodes: 16
save_frames: null  # a folder for numbered PNGs

# The settings of hrl.atari.AtariSettings. Null leaves one as the preset has it.
observation: null  # screen or ram
frame_skip: null
skip_stops_at_lost_life: null
noops: null
fixed_noops: null  # exactly that many, not from 1 to that many
fire_on_reset: null
sticky: null
actions: null  # needed or all
one_hot: null
lives: null  # unused, discount, reset or episodic
clip_rewards: null
max_frames: null  # 0 for no cap
size: null
grey: null
resize: null  # opencv, pillow, or none for the raw screen
stack: null
channels_first: null
as_dict: null
ram_bytes: null
hide_score: true
with_state: null
