"""BERT, RoBERTa, XLM-R, DistilBERT and MiniLM."""
