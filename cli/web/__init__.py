"""Shows the log as HTML: as a web site for `tagledger browse`, and as one file for `tagledger report`.

Both use the same Jinja templates. The pages call the log's revisions "releases".
"""
