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
            - { name: TAGLEDGER_SIGNING_KEY, value: /signing/key }
          volumeMounts:
            - { name: signing, mountPath: /signing, readOnly: true }
      volumes:
        - name: signing
          secret: { secretName: tagledger-signing, defaultMode: 288 } # 0440
