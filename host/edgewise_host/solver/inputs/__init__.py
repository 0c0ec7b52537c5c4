"""From arrays, recordings and archives to windows, and to the distances between channels in each."""
