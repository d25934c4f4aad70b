apiVersion: batch/v1
kind: CronJob
metadata:
  name: any
spec:
  jobTemplate:
    spec:
      template:
        spec:
          affinity: null
          containers:
            - name: tagledger
              env:
                - { name: TAGLEDGER_CHANGELOGS, $patch: delete }
              volumeMounts:
                - { mountPath: /changelogs, $patch: delete }
          volumes:
            - { name: changelogs, $patch: delete }
