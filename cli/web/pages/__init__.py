"""The pages of `tagledger browse`: `request` reads a page's URL, and `views` answer it with HTML."""
