# The env's own expert. In driving it tracks the ego's record.
_target_: null
