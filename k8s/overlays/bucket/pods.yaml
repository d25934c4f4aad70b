# Only the extractor may write.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: tagledger-extract
spec:
  jobTemplate:
    spec:
      template:
        spec:
          serviceAccountName: tagledger-bucket-writer
          containers:
            - name: tagledger
              envFrom:
                - configMapRef: { name: tagledger-bucket }
                - secretRef: { name: tagledger-bucket-writer, optional: true }
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: tagledger-import
spec:
  jobTemplate:
    spec:
      template:
        spec:
          serviceAccountName: tagledger-bucket-reader
          containers:
            - name: tagledger
              envFrom:
                - configMapRef: { name: tagledger-bucket }
                - secretRef: { name: tagledger-bucket-reader, optional: true }
