"""R's notation for a model's terms: from its text to a `Formula`, and from that to a design."""
