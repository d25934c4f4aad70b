name: catalogue # Logs in one database need different names, and different collections.
sources:
  catalogue: https://git.example.com/catalogue.git
collections:
  products:
    files: db.json
    id: $key
