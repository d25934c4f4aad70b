# Copy the init container into your own Deployment.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: application
spec:
  progressDeadlineSeconds: 1800
  selector:
    matchLabels: { app.kubernetes.io/name: application }
  template:
    metadata:
      labels: { app.kubernetes.io/name: application }
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        - name: wait-for-data
          image: tagledger
          args: [wait, --timeout, 25m]
          env:
            # The application's own credentials: waiting only reads.
            - name: TAGLEDGER_DB
              valueFrom:
                secretKeyRef: { name: application-db, key: url }
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext: &restricted
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          resources: &small
            requests: { cpu: 50m, memory: 64Mi }
            limits: { cpu: 500m, memory: 256Mi }
      containers:
        - name: application
          image: your-application
          securityContext: *restricted
          resources: *small
