"""Maximum likelihood, with a search for every maximum."""
