apiVersion: batch/v1
kind: Job
metadata:
  name: tagledger-replay
spec:
  activeDeadlineSeconds: 3600
  backoffLimit: 3
  ttlSecondsAfterFinished: 86400
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{ type: DisruptionTarget, status: "True" }]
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
          image: tagledger
          args: [import] # Add --until POINT for an earlier state.
          env:
            - { name: TAGLEDGER_CHANGELOGS, value: /changelogs }
            - name: TAGLEDGER_DB
              valueFrom:
                secretKeyRef: { name: tagledger-replay-db, key: url }
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          resources:
            requests: { cpu: 250m, memory: 512Mi }
            limits: { cpu: "2", memory: 2Gi }
          volumeMounts:
            - { name: changelogs, mountPath: /changelogs, readOnly: true }
      volumes:
        - name: changelogs
          persistentVolumeClaim: { claimName: tagledger-changelogs }
