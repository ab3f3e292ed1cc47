"""What the plan costs on large clusters."""
