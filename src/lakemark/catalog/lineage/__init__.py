"""What is made from what, and what a change would break."""
