- id: tagledger-check
  name: tagledger check
  description: Refuse a commit that breaks the data, leaves a reference dangling or trips a guard.
  entry: tagledger check --repo . --base HEAD --stat
  language: python
  pass_filenames: false
  # A commit that only deletes files gives pre-commit none to match.
  always_run: true
