"""Find each kernel's fastest variant by running the user's program."""
