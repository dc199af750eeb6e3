"""The ask-and-tell loop over a store."""
