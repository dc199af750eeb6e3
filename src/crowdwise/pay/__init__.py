"""What annotators have earned: pure functions of the labels, always from a cold fit."""
