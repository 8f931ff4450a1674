"""`checkrein run`: runs an agent unchanged, and records what can be seen from outside it."""
