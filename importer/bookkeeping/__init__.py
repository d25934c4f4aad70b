"""What a database records about its imports, and what that says about its documents."""
