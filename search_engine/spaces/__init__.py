"""What may vary in a search, and the network that each list of choices builds."""
