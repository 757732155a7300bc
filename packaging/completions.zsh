#compdef swarmscope
# The program prints its own, which replace this function.
eval "$(swarmscope completions zsh)"
_swarmscope "$@"
