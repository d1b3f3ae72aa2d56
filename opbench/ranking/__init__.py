"""The leaderboard: running models under one protocol, and reporting how they rank."""
