# What both CronJobs share.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: any
spec:
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 300
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 3
  jobTemplate:
    spec:
      activeDeadlineSeconds: 1800
      backoffLimit: 3
      podFailurePolicy:
        rules:
          - action: Ignore
            onPodConditions: [{ type: DisruptionTarget, status: "True" }]
          # Exit code 1 is retried. These need a person.
          - action: FailJob
            onExitCodes: { operator: In, values: [2, 3, 4, 5] }
      template:
        metadata:
          labels:
            app.kubernetes.io/name: tagledger
            app.kubernetes.io/instance: default
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          # A ReadWriteOnce volume serves one node, so pods that overlap go to the same one.
          affinity:
            podAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - topologyKey: kubernetes.io/hostname
                  labelSelector:
                    matchLabels: { app.kubernetes.io/name: tagledger }
                  matchLabelKeys: [app.kubernetes.io/instance]
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            fsGroup: 10001
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: { type: RuntimeDefault }
          containers:
            - name: tagledger
              env:
                - { name: TAGLEDGER_CONFIG, value: /config/tagledger.yaml }
                - { name: TAGLEDGER_CHANGELOGS, value: /changelogs }
                - name: TAGLEDGER_METRICS
                  valueFrom:
                    configMapKeyRef: { name: tagledger-monitoring, key: metrics }
              terminationMessagePolicy: FallbackToLogsOnError
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: { drop: [ALL] }
              resources:
                requests: { cpu: 250m, memory: 512Mi }
                limits: { cpu: "2", memory: 2Gi }
              volumeMounts:
                - { name: config, mountPath: /config, readOnly: true }
                - { name: tmp, mountPath: /tmp }
          volumes:
            - name: changelogs
              persistentVolumeClaim: { claimName: tagledger-changelogs }
            - name: config
              configMap: { name: tagledger-config }
            - name: tmp
              emptyDir: {}
