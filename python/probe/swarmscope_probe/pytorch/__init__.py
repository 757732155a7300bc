"""All PyTorch-specific code. Outside this package, only `imports` loads it."""
