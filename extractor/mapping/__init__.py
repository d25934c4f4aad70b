"""Turn one file into its records and problems, by a collection's mapping and as a pure function.

Start at `mapper.Mapper`. It has the file's format read the bytes, finds the rows in them (`rows`), and runs
the mapping's steps over the rows (`pipeline`). The result is a `parsed.ParsedFile`. `versions` gives the same
result more quickly for a file's next version, by mapping only the records that changed.
"""
