# An importer alone, for another cluster. It reads the bucket that ../bucket names.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../bucket
patches:
  - target: { kind: CronJob, name: tagledger-extract }
    patch: &delete |-
      $patch: delete
      kind: any
      metadata:
        name: any
  - target: { kind: ServiceAccount, name: tagledger-bucket-writer }
    patch: *delete
