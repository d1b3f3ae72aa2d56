"""From a recipe to one with nothing left to choose, and with measured errors."""
