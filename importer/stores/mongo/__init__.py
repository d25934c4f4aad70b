"""The MongoDB store, for a standalone server, a replica set or a sharded cluster.

Its modules share these terms:

- `hello` is the server's reply to the command of that name, which tells its kind and version.
- A lane sends one batch at a time, in a session of its own. Two lanes can work at once.
- A piece is the part of a batch that is sent in one attempt, and so in one transaction.
- A spec is the server's description of an index.
"""
