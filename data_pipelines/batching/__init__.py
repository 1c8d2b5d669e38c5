"""Groups examples into padded batches."""
