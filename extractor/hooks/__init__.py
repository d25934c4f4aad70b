"""Loading users' modules and models, and noticing edits to them."""
