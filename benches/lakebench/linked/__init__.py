"""Tables with random bounds that are quick to make at any size, and can be merged into."""
