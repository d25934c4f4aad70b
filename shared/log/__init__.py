"""Where changelogs are kept, and reading and appending them as one verified chain."""
