"""Keeping a log in a bucket of S3, Google Cloud Storage or Azure, through the library obstore."""
