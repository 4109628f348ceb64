"""The words of the product: config, events, state and errors."""
