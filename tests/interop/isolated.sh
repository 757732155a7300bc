#!/usr/bin/env bash
# Runs a command with only loopback, so that nothing can call home and every port is free, and with
# its own mounts and processes, so that nothing outlives it. The shell stays, to reap orphans.
exec unshare --net --mount --pid --fork --kill-child --mount-proc \
  bash -ec 'ip link set lo up; "$@"; exit' isolated "$@"
