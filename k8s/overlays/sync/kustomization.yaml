# One CronJob in place of two. Its pod holds both the git and the database credentials.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
patches:
  - patch: |-
      $patch: delete
      apiVersion: batch/v1
      kind: CronJob
      metadata:
        name: tagledger-import
  - target: { kind: CronJob, name: tagledger-extract }
    patch: |-
      - { op: replace, path: /metadata/name, value: tagledger-sync }
      - { op: replace, path: /spec/jobTemplate/spec/template/spec/containers/0/args, value: [sync] }
      - op: add
        path: /spec/jobTemplate/spec/template/spec/containers/0/env/-
        value:
          name: TAGLEDGER_DB
          valueFrom:
            secretKeyRef: { name: tagledger-db, key: url }
