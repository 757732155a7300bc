#!/bin/sh
# Tells swarmscope which GPUs a Slurm job was given, so that one it never touches shows too.
# In slurm.conf: Prolog=/path/to/prolog.sh, Epilog=/path/to/epilog.sh and PrologFlags=Contain.
folder=/run/gpustat

# A UUID is surer than Slurm's number, and the only name that a MIG device has.
case ${CUDA_VISIBLE_DEVICES:-} in
  *GPU-* | *MIG-*) gpus=$CUDA_VISIBLE_DEVICES ;;
  *) gpus=${SLURM_JOB_GPUS:-} ;;
esac

# Slurm gives a prolog no search path.
PATH=/usr/bin:/bin
umask 022
IFS=,
for gpu in $gpus; do
  # By rename, so that no reader sees half a file.
  draft=$folder/.$SLURM_JOB_ID
  mkdir -p $folder && echo "$SLURM_JOB_ID $SLURM_JOB_UID" >"$draft" && mv "$draft" "$folder/$gpu"
done
# Any other status would drain the node.
exit 0
