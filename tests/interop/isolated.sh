#!/usr/bin/env bash
# Runs a command with only loopback, so that nothing can call home and every port is free, and with
# its own mounts and processes, so that nothing outlives it. The shell stays, to reap orphans.
namespaces=(--net --mount --pid --fork --kill-child --mount-proc)
if ((EUID != 0)); then
  # An ordinary user is root in a user namespace for as long as it takes to bring loopback up.
  namespaces+=(--map-root-user)
  set -- unshare "--map-user=$EUID" "--map-group=$(id -g)" "$@"
fi
# shellcheck disable=SC2016
exec unshare "${namespaces[@]}" bash -ec 'PATH=$PATH:/usr/sbin ip link set lo up; "$@"; exit' isolated "$@"
