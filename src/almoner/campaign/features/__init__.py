"""From a record to a row of numbers, and from a row to what the model sees."""
