"""A module for each command, or pair of them: options in, a result printed."""
