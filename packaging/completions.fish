# The program prints its own, so they never fall behind its flags.
swarmscope completions fish | source
