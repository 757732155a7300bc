# The program prints its own, so they never fall behind its flags.
eval "$(swarmscope completions bash)"
