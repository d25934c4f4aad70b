"""Suggests a first config for a repository, for `tagledger init`. The entry point is `suggest`.

1. `sampling` chooses the revision to look at, and parses samples of its files.
2. `groups` sorts its data files into groups of alike files, judged by a sample of each.
3. `candidates` finds the collections that each group could give, and their likely ids.
4. `ranking` divides the candidates into main data, and lesser ones that become comments in the config.
5. `trial` maps the files of each candidate, to confirm that its keys work.
"""
