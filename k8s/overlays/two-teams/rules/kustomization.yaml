apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../../base
nameSuffix: -rules
labels:
  - pairs: { app.kubernetes.io/instance: rules }
    includeTemplates: true
configMapGenerator:
  - name: tagledger-config
    behavior: replace
    files: [tagledger.yaml]
patches:
  - patch: |-
      apiVersion: batch/v1
      kind: CronJob
      metadata:
        name: tagledger-extract
      spec:
        jobTemplate:
          spec:
            template:
              spec:
                volumes:
                  - name: git
                    secret: { secretName: tagledger-git-rules }
