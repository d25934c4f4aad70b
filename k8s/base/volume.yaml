apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: tagledger-changelogs
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 5Gi
