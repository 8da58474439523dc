"""savh-plus, the default method: what it adds to the published SAVH."""
