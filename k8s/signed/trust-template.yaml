apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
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
