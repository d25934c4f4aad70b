# common.yaml adds the rest.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: tagledger-import
spec:
  schedule: "5-59/15 * * * *"
  jobTemplate:
    spec:
      template:
        spec:
          containers:
            - name: tagledger
              image: tagledger
              args: [import]
              env:
                - name: TAGLEDGER_DB
                  valueFrom:
                    secretKeyRef: { name: tagledger-db, key: url }
              volumeMounts:
                - { name: changelogs, mountPath: /changelogs, readOnly: true }
