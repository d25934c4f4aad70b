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
  - name: tagledger-monitoring
    literals:
      # Where metrics go: your Pushgateway, such as metrics=http://pushgateway.monitoring:9091.
      - metrics=
patches:
  - path: common.yaml
    target: { kind: CronJob }
