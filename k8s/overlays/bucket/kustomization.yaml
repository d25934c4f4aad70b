# The base with its log in a bucket, and no volume.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
  - accounts.yaml
configMapGenerator:
  - name: tagledger-bucket
    literals:
      # Your bucket. Add what else its cloud needs, such as AWS_ENDPOINT_URL.
      - TAGLEDGER_CHANGELOGS=s3://your-bucket/tagledger
      - AWS_REGION=us-east-1
patches:
  - path: pods.yaml
  - path: no-volume.yaml
    target: { kind: CronJob }
  - patch: |-
      $patch: delete
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: tagledger-changelogs
