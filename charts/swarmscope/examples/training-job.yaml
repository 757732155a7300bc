# A PyTorch job with swarmscope's probe, whose own image stays as it is. The marked parts are the same
# in any pod template, such as that of a Kubeflow ClusterTrainingRuntime.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  template:
    spec:
      restartPolicy: Never
      # 1. Copy the probe's Python files into a volume.
      initContainers:
        - name: swarmscope-probe
          image: swarmscope:0.3.0
          args: [probe, --into, /swarmscope/probe]
          volumeMounts:
            - {name: swarmscope-probe, mountPath: /swarmscope/probe}
      containers:
        - name: node
          image: your-training-image
          command: [torchrun, --nproc-per-node=2, train.py]
          # 2. Turn the probe on. If the image sets PYTHONPATH, add its value after a colon.
          env:
            - {name: PYTHONPATH, value: /swarmscope/probe}
            - {name: SWARMSCOPE_RANKS_DIR, value: /swarmscope/ranks}
          volumeMounts:
            - {name: swarmscope-probe, mountPath: /swarmscope/probe, readOnly: true}
            - {name: swarmscope-ranks, mountPath: /swarmscope/ranks}
      # 3. The claim is ReadWriteMany, and the chart's `hub.ranksClaim` names it too.
      volumes:
        - name: swarmscope-probe
          emptyDir: {}
        - name: swarmscope-ranks
          persistentVolumeClaim: {claimName: swarmscope-ranks}
