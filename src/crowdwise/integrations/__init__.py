"""Other labelling tools, kept in step with a campaign."""
