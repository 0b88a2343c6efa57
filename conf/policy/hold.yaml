# Atari: one joystick position all game long.
_target_: planners.atari.Hold
action: UP
