"""From what users pass in to checked numeric arrays."""
