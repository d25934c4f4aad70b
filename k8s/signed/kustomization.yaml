# Add this to an overlay's `components`. Whatever extracts or imports then checks the log against the ConfigMap
# tagledger-trust, and whatever extracts signs with the Secret tagledger-signing.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: trust.yaml
    target: { kind: CronJob }
  - path: key.yaml
    target: { kind: CronJob, name: tagledger-(extract|sync).* }
  # A Job or Deployment has its pod template two levels higher.
  - path: trust-template.yaml
    target: { kind: Job|Deployment, name: tagledger-(replay|sync).* }
  - path: key-template.yaml
    target: { kind: Deployment, name: tagledger-sync.* }
