"""What a record is: its fields, its collection's settings, and whether every store can hold it."""
