"""The databases that an import can write to, behind the one interface in `base`."""
