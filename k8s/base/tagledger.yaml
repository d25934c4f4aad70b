# Replace this with your own config. The pods set the changelog folder themselves.
sources:
  mime-db:
    url: https://github.com/jshttp/mime-db
    # token_file: /git/token  # from the Secret tagledger-git
collections:
  mime_types:
    files: db.json
    id: $key
    indexes: [extensions]
