"""What training asks of the machine: its devices and precisions, the optimizer, and the memory allocator."""
