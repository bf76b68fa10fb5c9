"""One module for each resource, with the shapes that it takes and gives."""
