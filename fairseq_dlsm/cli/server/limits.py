"""How much the server takes on."""

BODY_BYTES = 8_000_000
"""A request's body."""
DOCUMENT_CHARACTERS = 2_000_000
"""A document for the review page."""
TEXTS = 500
"""The texts of a request, and of a batch."""
CHARACTERS = 100_000
"""Their total length."""
TERMS = 10_000
"""The terms to keep, and those to avoid."""
FULL_REQUESTS = 20
"""The queue holds so many times `TEXTS` and `CHARACTERS`."""
WAITING_REQUESTS = 256
"""It also holds no more requests than this, however short they are."""
