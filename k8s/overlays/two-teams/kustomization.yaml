# Two logs, each with its own config, volume and git credentials, feeding the database in tagledger-db.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - catalogue
  - rules
