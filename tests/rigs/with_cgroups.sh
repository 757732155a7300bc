#!/usr/bin/env bash
# Runs a command that sees empty cgroups of its own: with_cgroups.sh COMMAND [ARG...]
#
# The cgroups lie beneath the caller's and are removed afterwards, so tests that run side by side never see
# each other's jobs. The command also gets its own processes, mounts and /run.
# Needs root, and a machine with cgroup v1 and the unified tree beside it.
set -euo pipefail
trees=(cpu cpuacct cpuset memory devices freezer blkio pids systemd unified)
if [[ ${1:-} != --inside ]]; then
  [[ -d /sys/fs/cgroup/memory ]] || { echo "$0 needs cgroup v1" >&2; exit 1; }
  # Not the process id, which repeats across PID namespaces.
  name=rig-$(</proc/sys/kernel/random/uuid) groups=()
  trap 'find "${groups[@]:?}" -depth -type d -exec rmdir {} +' EXIT
  for tree in "${trees[@]}"; do
    controller=${tree/systemd/name=systemd}
    own=/sys/fs/cgroup/$tree$(sed -n "s/^[0-9]*:${controller/unified/}://p" /proc/self/cgroup)
    mkdir "$own/$name"
    groups+=("$own/$name")
    [[ $tree != cpuset ]] || cp "$own"/cpuset.{cpus,mems} "$own/$name"
  done
  (
    for group in "${groups[@]}"; do echo $BASHPID >"$group/cgroup.procs"; done
    exec unshare --mount --cgroup --pid --fork --kill-child --mount-proc "$0" --inside "$@"
  )
  exit
fi
shift
mount -t tmpfs -o mode=755 tmpfs /run
umount --recursive /sys/fs/cgroup
mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
for tree in "${trees[@]}"; do
  mkdir "/sys/fs/cgroup/$tree"
  case $tree in
    systemd) mount -t cgroup -o none,name=systemd cgroup /sys/fs/cgroup/systemd ;;
    unified) mount -t cgroup2 cgroup2 /sys/fs/cgroup/unified ;;
    *) mount -t cgroup -o "$tree" cgroup "/sys/fs/cgroup/$tree" ;;
  esac
done
# The shell stays, to reap orphans.
"$@"
exit
