# Your own class: set discriminator._target_, and add its arguments.
_target_: ???
