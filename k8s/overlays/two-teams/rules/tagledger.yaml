name: rules # Logs in one database need different names, and different collections.
sources:
  rules: https://git.example.com/rules.git
collections:
  rules:
    files: db.json
    id: $key
