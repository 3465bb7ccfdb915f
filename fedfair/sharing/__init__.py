"""Jobs that have no rounds: valuing members, and splitting a payment."""
