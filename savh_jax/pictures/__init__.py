"""The picture index: a folder that holds all that a search by picture or by text needs."""
