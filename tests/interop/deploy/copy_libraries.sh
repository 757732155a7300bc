#!/usr/bin/env bash
# Copies the compiled libraries, and nothing of swarmscope, to another of Cargo's build folders:
# copy_libraries.sh FROM TO. The POSIX format keeps the exact times, which Cargo compares.
set -euo pipefail
mkdir -p "$2"
tar -C "$1" -c --format=posix --exclude='*swarmscope*' --exclude='exporter-*' debug/{.fingerprint,build,deps} |
  tar -C "$2" -x
