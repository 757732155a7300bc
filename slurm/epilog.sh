#!/bin/sh
# Removes what prolog.sh wrote for this job. A GPU that another job has by now keeps its file.
PATH=/usr/bin:/bin
for file in /run/gpustat/*; do
  [ -f "$file" ] && read -r job _ <"$file" && [ "$job" = "$SLURM_JOB_ID" ] && rm -f "$file"
done
# Any other status would drain the node.
exit 0
