"""Running an extract or an import, and telling monitoring how it went."""
