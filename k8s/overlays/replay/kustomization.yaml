# The base, and a Job that replays the whole log into the database in the Secret tagledger-replay-db.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
  - job.yaml
components:
  - ../../image
