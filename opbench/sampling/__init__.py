"""What is random: the laws of inputs and of noise, their numbers, and their symmetries."""
