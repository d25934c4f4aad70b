# The base, and an application that starts only once its data is in.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
  - application.yaml
components:
  - ../../image
