"""Finding faces, fitting the lip model to them, following them, and cutting a steady window."""
