apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - volume.yaml
  - extractor.yaml
  - importer.yaml
components:
  - ../image
configMapGenerator:
  - name: tagledger-config
    files:
      - tagledger.yaml # List hook modules here too.
patches:
  - path: common.yaml
    target: { kind: CronJob }
