"""A picture index behind a JSON API and one page."""
