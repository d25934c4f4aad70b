"""A bucket of S3, Google Cloud Storage or Azure as a log's storage."""
