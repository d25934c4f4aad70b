# Add this to an overlay's `components`. Its CronJobs then check the log against the ConfigMap tagledger-trust,
# and those that extract sign with the Secret tagledger-signing.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: trust.yaml
    target: { kind: CronJob }
  - path: key.yaml
    target: { kind: CronJob, name: tagledger-(extract|sync).* }
