#!/usr/bin/env bash
# The package under a booted systemd. test_deploy.py runs this inside with_systemd.sh.
set -euxo pipefail
cd /test
# shellcheck source=tests/interop/deploy/service.sh
. ./service.sh

: Installing starts it, sandboxed and not as root
dpkg -i first.deb
systemctl is-active swarmscope
systemctl is-enabled swarmscope
eventually serves 'swarmscope_gpus_working 8'
serves 'node_memory_MemTotal_bytes'
serves 'node_filesystem_size_bytes'
for collector in arp entropy filefd netclass netstat os sockstat softnet timex udp_queues; do
  serves "node_scrape_collector_success{collector=\"$collector\"} 1"
done
serves 'process_open_fds'
status=$(cat "/proc/$(property MainPID)/status")
[[ $status == *$'Seccomp:\t2'* && $status != *$'Uid:\t0\t'* ]]
systemd-analyze security --threshold=30 swarmscope | tail -n 1

outside=$(<outside_address):21900
status_outside() { (busybox wget -S -O /dev/null "http://$outside/$1" 2>&1 || true) | awk '/^ +HTTP/ {print $2}'; }
page_is_local() {
  serves '<title>' '?' && serves '"gpu"' api/v1/sources &&
    [[ $(status_outside '') == 403 && $(status_outside api/v1/board) == 403 ]]
}
is_scraped() {
  grep -qF "\"instance\":\"$outside\"" \
    <(busybox wget -qO- 'http://127.0.0.1:9090/api/v1/query?query=swarmscope_gpus_working')
}

: Another machine gets what Prometheus needs, but neither the page nor the API
page_is_local
for path in metrics sd -/healthy -/ready; do [[ $(status_outside $path) == 200 ]]; done

: Prometheus, started as init says, scrapes it from there and keeps its data in the folder
echo "    - $outside" >>bundle/prometheus/targets/nodes.yml
read -ra start_prometheus < <(grep '^  prometheus ' next_steps)
(cd bundle && exec "${start_prometheus[@]}" 2>/test/prometheus.log) &
prometheus=$!
eventually is_scraped
kill $prometheus
[[ -d bundle/data/wal && ! -e /var/lib/prometheus ]]

: The page can be opened on purpose
echo SWARMSCOPE_WEB_PAGE=everyone >/etc/swarmscope/environment
systemctl restart swarmscope
[[ $(status_outside '') == 200 && $(status_outside api/v1/board) == 200 ]]
rm /etc/swarmscope/environment

: It has a man page and completions
[[ $(zcat /usr/share/man/man1/swarmscope.1.gz) == *'manta.address'* ]]
bash -ec '. /usr/share/bash-completion/completions/swarmscope; complete -p swarmscope'

: From its sandbox it sees a job of another user, and the GPU that the prolog gave it
systemd-run --scope --unit=slurmstepd --property=Delegate=yes sleep 1000 &
eventually systemctl is-active slurmstepd.scope
scope=$(find /sys/fs/cgroup/{,unified/}system.slice/slurmstepd.scope -maxdepth 0 2>/dev/null || true)
mkdir -p "$scope/job_7/step_0/user"
(echo $BASHPID >"$scope/job_7/step_0/user/cgroup.procs" && exec setpriv --reuid daemon sleep 1000) &
eventually serves 'swarmscope_job_info{job_id="7",scheduler="slurm",user="daemon"'
serves 'swarmscope_job_cpu_seconds_total{job_id="7"}'
SLURM_JOB_ID=7 SLURM_JOB_UID=1 SLURM_JOB_GPUS=3 /usr/share/swarmscope/slurm/prolog.sh
eventually serves 'swarmscope_job_gpu_memory_bytes{job_id="7",gpu="3"'
systemctl stop slurmstepd.scope

: It comes back after being killed
kill -KILL "$(property MainPID)"
eventually restarted 1
eventually serves 'swarmscope_gpus_working 8'

: The watchdog leaves a healthy exporter alone and replaces a frozen one
printf '[Service]\nWatchdogSec=2\nTimeoutAbortSec=1\n' >$drop_ins/watchdog.conf
systemctl daemon-reload
systemctl stop swarmscope
systemctl start swarmscope
healthy=$(property MainPID)
sleep 5
[[ $(property MainPID) == "$healthy" ]]
kill -STOP "$healthy"
eventually restarted 1
rm $drop_ins/watchdog.conf

: A hub with the drop-in writes the file_sd file and sees /tmp
install -d -g prometheus -m 2775 /etc/prometheus/targets
cp /usr/share/doc/swarmscope/hub.conf $drop_ins
mkdir /tmp/ray
printf 'sd:\n  targets: gpu01\n  file: /etc/prometheus/targets/swarmscope.json\n' >>$settings
systemctl daemon-reload
systemctl restart swarmscope
eventually grep -s gpu01:21900 /etc/prometheus/targets/swarmscope.json
[[ -d /proc/$(property MainPID)/root/run/host-tmp/ray ]]

: Upgrading keeps the settings and restarts it
before=$(property MainPID)
dpkg -i second.deb
grep gpu01 $settings
systemctl is-active swarmscope
[[ $(property MainPID) != "$before" ]]
eventually page_is_local

: Removing stops it
dpkg --purge swarmscope
[[ $(property ActiveState) == inactive && ! -e /usr/bin/swarmscope && ! -e $settings ]]

: The RPM starts it too, keeps the settings in an upgrade, and stops it when removed
# This machine has glibc from dpkg, so rpm does not know of it.
rpm=(rpm --dbpath /test/rpm-database --nodeps)
"${rpm[@]}" -i ./swarmscope-*-1.*.rpm
systemctl is-enabled swarmscope
eventually serves 'swarmscope_gpus_working 8'
echo '# from the RPM' >>$settings
before=$(property MainPID)
"${rpm[@]}" -U ./swarmscope-*-2.*.rpm
grep '# from the RPM' $settings
systemctl is-active swarmscope
[[ $(property MainPID) != "$before" ]]
"${rpm[@]}" -e swarmscope
[[ $(property ActiveState) == inactive && ! -e /usr/bin/swarmscope ]]
rm $settings.rpmsave

: The script does the same without a package
bundle/systemd/install.sh bundle/image/swarmscope
eventually serves 'swarmscope_gpus_working 8'
page_is_local
echo '# mine' >>$settings
bundle/systemd/install.sh bundle/image/swarmscope
grep '# mine' $settings

: On a full disk the script leaves no empty settings for its next run to keep
mount -t tmpfs -o size=4k tmpfs /etc/swarmscope
head -c 4096 /dev/zero >/etc/swarmscope/filler
if bundle/systemd/install.sh bundle/image/swarmscope; then exit 1; fi
[[ $(ls -A /etc/swarmscope) == filler ]]
umount /etc/swarmscope

bundle/systemd/install.sh --remove
[[ $(property ActiveState) == inactive && ! -e /usr/local/bin/swarmscope ]]
