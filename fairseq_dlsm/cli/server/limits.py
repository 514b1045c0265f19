"""How much the server takes on."""

BODY_BYTES = 8_000_000
"""A request's body."""
DOCUMENT_BYTES = 25_000_000
"""A file for the review page, which may be mostly images."""
DOCUMENT_BODY_BYTES = 40_000_000
"""The body that brings it, in base64."""
DOCUMENT_CHARACTERS = 2_000_000
"""Its prose."""
OPEN_DOCUMENTS = 8
"""The documents that the server keeps in memory. The page sends an older one again."""
TEXTS = 500
"""The texts of a request, and of a batch."""
CHARACTERS = 100_000
"""Their total length."""
TERMS = 10_000
"""The terms to keep, those to avoid, and those to replace."""
FULL_REQUESTS = 20
"""The queue holds so many times `TEXTS` and `CHARACTERS`."""
WAITING_REQUESTS = 256
"""It also holds no more requests than this, however short they are."""
