apiVersion: batch/v1
kind: CronJob
metadata:
  name: any
spec:
  jobTemplate:
    spec:
      template:
        spec:
          containers:
            - name: tagledger
              env:
                - { name: TAGLEDGER_TRUST, value: /trust/keys }
              volumeMounts:
                - { name: trust, mountPath: /trust, readOnly: true }
          volumes:
            - name: trust
              configMap: { name: tagledger-trust }
