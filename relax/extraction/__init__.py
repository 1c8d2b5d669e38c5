"""Extracts triples from plain text: sentences, entities, candidate pairs and relations."""
