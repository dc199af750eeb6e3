"""Label Studio as the place where annotators answer: one project for each of them."""
