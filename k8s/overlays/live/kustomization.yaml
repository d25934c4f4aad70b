# One pod that syncs every 10 seconds, in place of the CronJobs. It holds both the git and the database
# credentials.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
  - deployment.yaml
components:
  - ../../image
patches:
  - target: { kind: CronJob }
    patch: |-
      $patch: delete
      kind: CronJob
      metadata:
        name: any
