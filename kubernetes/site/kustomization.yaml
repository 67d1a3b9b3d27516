# What depends on the cluster, for every pod. docs/launching.md explains each part.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

namespace: perftest

images:
  - name: perftest-go
    newName: perftest-go      # where you have pushed the image
    newTag: 0.2.0

patches:
  - target:
      labelSelector: perftest-go/adapters
    patch: |
      apiVersion: apps/v1
      kind: DaemonSet         # the target decides, so it is applied to the Job too
      metadata:
        name: any
      spec:
        template:
          spec:
            nodeSelector:
              perftest-go/test: "true"
            tolerations:
              - {key: node.kubernetes.io/unschedulable, operator: Exists, effect: NoSchedule}   # a drained node
              - {key: nvidia.com/gpu, operator: Exists}
              - {key: amd.com/gpu, operator: Exists}
            containers:
              - name: perftest
                resources:
                  limits:
                    rdma/hca_shared_devices: 1    # the name that your device plugin gives
