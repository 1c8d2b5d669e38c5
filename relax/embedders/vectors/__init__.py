"""One vector per word: pretrained, tuned, or learned from scratch."""
