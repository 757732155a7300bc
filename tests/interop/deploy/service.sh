# What the scripts that run under a booted systemd share. The service gets stand-in GPUs.
# shellcheck shell=bash disable=SC2034
settings=/etc/swarmscope/swarmscope.yml
drop_ins=/etc/systemd/system/swarmscope.service.d

eventually() {
  for _ in {1..450}; do
    if "$@"; then return; fi
    sleep 0.2
  done
  journalctl -u swarmscope --no-pager
  return 1
}
serves() { grep -qF -- "$1" <(busybox wget -qO- "http://127.0.0.1:21900/${2:-metrics}"); }
property() { systemctl show -P "$1" swarmscope; }
restarted() { [[ $(property NRestarts) == "$1" && $(property ActiveState) == active ]]; }

mkdir -p $drop_ins
printf '[Service]\nEnvironment=LD_LIBRARY_PATH=/test FAKE_NVML_STATE=/test/gpus.state\n' >$drop_ins/gpus.conf
