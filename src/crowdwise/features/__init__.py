"""From a table of items to the matrix that a model works on."""
