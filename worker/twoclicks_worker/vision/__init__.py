"""Arrays in, arrays out: encoders, heads and losses. No database."""
