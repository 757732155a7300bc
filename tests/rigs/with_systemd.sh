#!/usr/bin/env bash
# Boots a real systemd in a throw-away container and runs a script there:
#
#   with_systemd.sh DIR [FLAG...]    the flags go to systemd-nspawn
#
# DIR appears as /test. DIR/run.sh runs as root once basic.target is reached; its output is printed
# and its exit status becomes ours. /usr is this machine's under a scratch layer, with an empty
# /usr/local; /etc and /var are scratch. The container shares the caller's network, so call this
# where there is only loopback.
# Needs root and Debian's systemd-container.
set -euo pipefail
if [[ ${1:-} != --inside ]]; then
  dir=$(realpath "${1:?DIR}")
  [[ -z $(ip route) ]] || { echo "$0 needs a network with only loopback" >&2; exit 2; }
  # systemd needs cgroups of its own: make them beneath the caller's, and remove them afterwards.
  v2=$(sed -n 's/^0:://p' /proc/self/cgroup) v1=$(sed -n 's/^[0-9]*:name=systemd://p' /proc/self/cgroup)
  groups=("/sys/fs/cgroup$v2/boot-$$")
  [[ -z $v1 ]] || groups=("/sys/fs/cgroup/unified$v2/boot-$$" "/sys/fs/cgroup/systemd$v1/boot-$$")
  mkdir "${groups[@]}"
  trap 'find "${groups[@]}" -depth -type d -exec rmdir {} +' EXIT
  (
    for group in "${groups[@]}"; do echo $BASHPID >"$group/cgroup.procs"; done
    exec unshare --mount --pid --fork --kill-child --mount-proc "$0" --inside "$dir" "${@:2}"
  )
  exit
fi
dir=$2
mount -t tmpfs tmpfs /run
root=/run/root
mkdir -p $root/{usr,var,etc/systemd/system}
for d in bin sbin lib lib64; do ln -s usr/$d $root/$d; done
mkdir /run/{upper,work}
mount -t overlay -o lowerdir=/usr,upperdir=/run/upper,workdir=/run/work overlay $root/usr
# Container images use this file to keep packages from starting their services.
rm -f $root/usr/sbin/policy-rc.d
mkdir -p $root/var/lib/dpkg/{info,updates}
cp /var/lib/dpkg/status $root/var/lib/dpkg/
mount -t tmpfs -o mode=755 tmpfs $root/usr/local
cp -L /etc/{os-release,passwd,group,nsswitch.conf} $root/etc/
cp -a /etc/alternatives $root/etc/
echo node >$root/etc/hostname
echo 127.0.0.1 localhost node >$root/etc/hosts
systemd-id128 new >$root/etc/machine-id
cat >$root/etc/systemd/system/test.service <<'UNIT'
[Unit]
SuccessAction=exit-force
FailureAction=exit-force
[Service]
Type=oneshot
StandardOutput=truncate:/test/output
ExecStart=/bin/sh -c 'bash /test/run.sh; echo $$? >/test/status'
UNIT
rm -f "$dir"/{output,status}
# A container may not even read the clock's state by default, which a real machine allows.
timeout "${BOOT_SECONDS:-300}" systemd-nspawn -q -D $root --bind "$dir:/test" --register=no "${@:3}" \
  --system-call-filter='adjtimex clock_adjtime' \
  --keep-unit --console=pipe -b -- --unit=test.service systemd.firstboot=off </dev/null >"$dir/boot.log" 2>&1 || true
cat "$dir/output"
exit "$(cat "$dir/status")"
