#!/usr/bin/env bash
# Runs a command beside a one-machine Slurm cluster: with_slurm.sh COMMAND [ARG...]
#
# The node has four GPUs that are only device files, and runs the shipped prolog and epilog.
# Needs root and Debian's slurmd, slurmctld and slurm-client. Run it inside with_cgroups.sh or
# with_vm.sh, which end the daemons, and with only loopback: Slurm's messages are unsigned.
set -euo pipefail
# Slurm resolves no address, not even this one, on a machine that has only 127.0.0.1.
ip address replace 127.0.0.2/8 dev lo
dir=/run/slurm
mkdir -p $dir/{state,spool}
cp "$(dirname "$0")"/../../slurm/{prolog,epilog}.sh $dir
for gpu in 0 1 2 3; do mknod "$dir/gpu$gpu" c 195 $gpu; done
export SLURM_CONF=$dir/slurm.conf
cat >$SLURM_CONF <<CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
AuthType=auth/none
CredType=cred/none
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
MailProg=/bin/true
MpiDefault=none
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool
SlurmctldLogFile=$dir/slurmctld.log
SlurmdLogFile=$dir/slurmd.log
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup
JobAcctGatherType=jobacct_gather/cgroup
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
DefMemPerCPU=2000
GresTypes=gpu
Prolog=$dir/prolog.sh
Epilog=$dir/epilog.sh
PrologFlags=Contain
NodeName=localhost NodeAddr=127.0.0.1 CPUs=$(nproc) RealMemory=$((2000 * $(nproc))) Gres=gpu:4
PartitionName=all Nodes=ALL Default=YES
CONF
printf 'ConstrainCores=yes\nConstrainRAMSpace=yes\nConstrainSwapSpace=yes\n' >$dir/cgroup.conf
start_slurmd=(slurmd)
if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then
  # Without D-Bus, Slurm makes its scope itself. It also wants a cgroup that is its own.
  printf 'CgroupPlugin=cgroup/v2\nIgnoreSystemd=yes\n' >>$dir/cgroup.conf
  start_slurmd=(systemd-run --quiet -p DefaultDependencies=no -p Delegate=yes -E SLURM_CONF slurmd -D)
else
  echo CgroupPlugin=cgroup/v1 >>$dir/cgroup.conf
fi
echo "Name=gpu File=$dir/gpu[0-3]" >$dir/gres.conf
trap '(($? == 0)) || tail -n 30 $dir/*.log >&2' EXIT
slurmctld
"${start_slurmd[@]}" -N localhost
is_ready() { [[ $(sinfo -h -o %t) == idle ]]; }
for _ in {1..600}; do if is_ready; then break; fi; sleep 0.2; done
is_ready
"$@"
