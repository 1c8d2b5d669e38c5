"""Converts records to tokenized examples."""
