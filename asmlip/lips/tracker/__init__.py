"""Finding lips, fitting the model to them, following them, and cutting a steady window."""
