# Bind these to roles in your cloud, or else put keys in the Secrets of the same names.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tagledger-bucket-writer
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tagledger-bucket-reader
