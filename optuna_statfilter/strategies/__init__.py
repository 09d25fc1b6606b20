"""One iteration of the method, as published and as adapted."""
