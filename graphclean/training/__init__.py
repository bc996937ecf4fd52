"""What a method is, and the loop that trains one."""
