"""Pure: what is left of each allocation, and what people should be told of it."""
