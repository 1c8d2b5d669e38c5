"""Words, sentences, languages and parts of speech."""
