"""The databases behind one interface, with no policy."""
