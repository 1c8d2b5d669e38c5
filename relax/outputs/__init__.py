"""Writers for records, predictions and triples."""
